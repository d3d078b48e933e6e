"""The networks. config.py has their settings, and docs/tutorial.md shows how to change or add one."""

from dataclasses import replace
from typing import Any

import numpy as np

from theano_backend import DropoutLayer

import lasagne
from lasagne.layers import ConcatLayer, DenseLayer, Layer

import aoa_layers as aoa
import nn_layers as nn
from cloze_reader.common.settings import Settings, Traits
from cloze_reader.data.batches import Batch
from cloze_reader.network import losses
from cloze_reader.network.graph import Inputs, LookupLayer, Outputs, reader

# A LABELLER picks its answer from labels, as in Chen et al. A POINTER points at it, as in Kadlec et al.
LABELLER = Traits(picks_label=True, permutes_entities=False, sorted_batches=None, clips_norm=False)
POINTER = Traits(picks_label=False, permutes_entities=True, sorted_batches=10, clips_norm=True)


@reader(LABELLER, loss=losses.stanford_loss)
def stanford(x: Inputs, s: Settings) -> Outputs:
    """The Stanford Attentive Reader (Chen, Bolton and Manning 2016)."""
    options: dict[str, Any] = {"grad_clipping": s.grad_clipping, "dropout_rate": s.dropout_rate, "init": None}
    by_word = s.word_dropout or s.share_documents
    options["drop_input"] = not by_word  # in the original, each direction drops its own input
    document_vectors, query_vectors = embed(x, s) if by_word else (x.document, x.query)
    document = encode(document_vectors, x.document_mask, s, "d", final=s.att_func == "last", **options)
    if s.att_func == "last":
        output, attention = document, None
    else:
        if s.att_func == "avg":
            output = nn.AveragePoolingLayer(document, x.document_mask)
        else:
            both = [document, encode(query_vectors, x.query_mask, s, "q", final=True, **options)]
            if s.att_func == "dot":
                output = nn.DotProductAttentionLayer(both, x.document_mask)
            else:
                layer = nn.MLPAttentionLayer if s.att_func == "mlp" else nn.BilinearAttentionLayer
                output = layer(both, document.output_shape[-1], x.document_mask)
        attention = nn.AttentionWeightsLayer(output)
    scores = DenseLayer(output, x.num_labels, nonlinearity=None, name="output")  # (batch, labels)
    return Outputs(nn.MaskedSoftmaxLayer([scores, x.label_mask]), attention)


@reader(POINTER, loss=losses.cross_entropy)
def attention_sum(x: Inputs, s: Settings) -> Outputs:
    """The AS Reader (Kadlec, Schmid, Bajgar and Kleindienst 2016)."""
    document_vectors, query_vectors = embed(x, s)
    document = encode(mark_query_words(document_vectors, x, s), x.document_mask, s, "d")
    query = encode(query_vectors, x.query_mask, s, "q", final=True)
    attention = aoa.PointerAttentionLayer([document, query, x.document_mask])
    return Outputs(aoa.AttentionSumLayer([attention, x.document_words], x.num_words), attention)


@reader(POINTER, loss=losses.cross_entropy)
def consensus(x: Inputs, s: Settings) -> Outputs:
    """The CAS Reader (Cui, Liu, Chen, Wang and Hu 2016). Its dropout is on the encoders' outputs."""
    document_vectors = mark_query_words(x.document, x, s)
    document = DropoutLayer(encode(document_vectors, x.document_mask, s, "d"), s.dropout_rate)
    query = DropoutLayer(encode(x.query, x.query_mask, s, "q"), s.dropout_rate)
    alpha = aoa.ColumnAttentionLayer([aoa.PairwiseMatchingLayer([document, query]), x.document_mask])
    attention = aoa.ConsensusLayer([alpha, x.document_mask, x.query_mask], s.cas_mode, s.cas_softmax)
    return Outputs(aoa.AttentionSumLayer([attention, x.document_words], x.num_words), attention, alpha)


@reader(POINTER, loss=losses.aoa_loss)
def attention_over_attention(x: Inputs, s: Settings) -> Outputs:
    """The AoA Reader (Cui, Chen, Wei, Wang, Liu and Hu 2017)."""
    document_vectors, query_vectors = embed(x, s)
    document = encode(mark_query_words(document_vectors, x, s), x.document_mask, s, "d")
    query = encode(query_vectors, x.query_mask, s, "q")
    matching = aoa.PairwiseMatchingLayer([document, query])
    alpha = aoa.ColumnAttentionLayer([matching, x.document_mask])
    beta = aoa.RowAttentionLayer([matching, x.document_mask, x.query_mask])
    attention = aoa.AttentionOverAttentionLayer([alpha, beta])
    return Outputs(aoa.AttentionSumLayer([attention, x.document_words], x.num_words), attention, alpha, beta)


@reader(replace(POINTER, among_choices=True), loss=losses.cross_entropy_among_choices)
def gated_attention(x: Inputs, s: Settings) -> Outputs:
    """Beyond our papers: the GA Reader (Dhingra et al. 2017), without its character encoder."""
    vectors = x.document
    for hop in range(1, s.hops):
        document = encode(vectors, x.document_mask, s, f"d{hop}")
        query = encode(x.query, x.query_mask, s, f"q{hop}")
        vectors = DropoutLayer(aoa.GatedAttentionLayer([document, query, x.query_mask]), s.dropout_rate)
    document = encode(mark_query_words(vectors, x, s), x.document_mask, s, "d")
    query = encode(x.query, x.query_mask, s, "q")
    alpha = aoa.ColumnAttentionLayer([aoa.PairwiseMatchingLayer([document, query]), x.document_mask])
    beta = x.gap
    attention = aoa.AttentionOverAttentionLayer([alpha, beta])  # the gap's column: softmax_i(d_i · q_gap)
    return Outputs(aoa.AttentionSumLayer([attention, x.document_words], x.num_words), attention, alpha, beta)


def mark_query_words(vectors: Layer, x: Inputs, s: Settings) -> Layer:
    """With --in_query, append a feature to each document word: 1 if the query has that word, else 0."""

    def in_query(batch: Batch) -> np.ndarray:
        same = batch.document[:, :, None] == np.where(batch.query_mask, batch.query, -1)[:, None, :]
        return same.any(axis=2, keepdims=True)

    return ConcatLayer([vectors, x.feature(in_query, (None, None, 1))], axis=2) if s.in_query else vectors


def embed(x: Inputs, s: Settings) -> tuple[Layer, Layer]:
    """The document's and the query's word vectors, under dropout."""
    if s.word_dropout or s.share_documents:  # all of a word's tokens in the batch share a dropout mask
        vectors = DropoutLayer(x.vectors, s.dropout_rate, whole_rows=s.word_dropout)
        return LookupLayer([vectors, x.document_words]), LookupLayer([vectors, x.query_words])
    return DropoutLayer(x.document, s.dropout_rate), DropoutLayer(x.query, s.dropout_rate)


def encode(vectors: Layer, mask: Layer, s: Settings, name: str, final: bool = False, **options: Any) -> Layer:
    """The RNN's states (batch, length, 2h), or final states (batch, 2h). Its matrices start orthogonal."""
    options = {"grad_clipping": 0, "init": lasagne.init.Orthogonal()} | options
    cell = lasagne.layers.LSTMLayer if s.rnn_type == "lstm" else lasagne.layers.GRULayer
    return nn.stack_rnn(
        vectors, mask, s.num_layers, s.hidden_size, bidir=s.bidir, only_return_final=final, name=name,
        rnn_layer=cell, rnn_backend=s.rnn_backend, **options,
    )  # fmt: skip
