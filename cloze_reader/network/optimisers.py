"""One step of a reader's optimiser: L2 on the embeddings, clipping of the norm, then SGD, RMSProp or Adam."""

from collections import OrderedDict

from theano_backend import Backlog, Tensor, can_fuse_updates, fused_updates

import lasagne
import theano
import theano.tensor as T
from lasagne.utils import floatX

from cloze_reader.common.settings import Settings


def updates_for(
    loss: Tensor,
    params: list[Tensor],
    embeddings: Tensor,
    learning_rate: Tensor,
    max_norm: float,
    settings: Settings,
    backlog: Backlog | None,
) -> OrderedDict:
    gradients = T.grad(loss, params)
    decay = [settings.l2 if param is embeddings else 0.0 for param in params]  # the gradient of l2 · ½‖E‖²
    if settings.rnn_backend == "fused" and can_fuse_updates(settings.optimizer):
        return fused_updates(settings.optimizer, gradients, params, learning_rate, decay, max_norm, backlog)

    # The same step in plain Lasagne, for any rule that it has.
    gradients = [g + floatX(l2) * w if l2 else g for g, w, l2 in zip(gradients, params, decay, strict=True)]
    if max_norm:
        gradients = lasagne.updates.total_norm_constraint(gradients, max_norm)
    rule = getattr(lasagne.updates, settings.optimizer)
    return rule(gradients, params, T.cast(learning_rate, theano.config.floatX))
