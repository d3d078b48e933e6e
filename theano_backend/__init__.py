"""Runs Theano on a current Python, with fast CPU and GPU kernels. Import it before Theano or Lasagne.

The names below serve the layers and the library; they are not part of the public interface.
"""

from theano_backend._startup import start

start()

from theano_backend.gpu._device import use_requested_device  # noqa: E402

use_requested_device()

from theano_backend._dropout import DropoutLayer as DropoutLayer  # noqa: E402
from theano_backend._function import function as function  # noqa: E402
from theano_backend._library import set_precision as set_precision  # noqa: E402
from theano_backend._library import set_threads as set_threads  # noqa: E402
from theano_backend._recurrence import Tensor as Tensor  # noqa: E402
from theano_backend._recurrent_layers import BidirectionalLayer as BidirectionalLayer  # noqa: E402
from theano_backend._recurrent_layers import recurrent_layer as recurrent_layer  # noqa: E402
from theano_backend._updates import Backlog as Backlog  # noqa: E402
from theano_backend._updates import can_fuse_updates as can_fuse_updates  # noqa: E402
from theano_backend._updates import fused_updates as fused_updates  # noqa: E402
from theano_backend._updates import move_towards as move_towards  # noqa: E402
from theano_backend.gpu._device import device_name as device_name  # noqa: E402
from theano_backend.gpu._device import wait_for_device as wait_for_device  # noqa: E402

__all__: list[str] = []
