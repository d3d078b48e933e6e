"""A batch as Lasagne layers: what every reader starts from."""

import numpy as np

from theano_backend import Tensor

import theano.tensor as T
from lasagne.layers import InputLayer, MergeLayer


class Inputs:
    """The fields of `_encoding.Batch` as input layers, and the document and the query as word vectors."""

    def __init__(self, embeddings: np.ndarray, num_labels: int):
        self.variables = {
            "rows": T.ivector("rows"),
            "unseen": T.matrix("unseen"),
            **{name: T.imatrix(name) for name in ("document", "query")},
            **{name: T.matrix(name) for name in ("document_mask", "query_mask", "label_mask")},
        }
        layers = {name: InputLayer((None,) * x.ndim, x, name=name) for name, x in self.variables.items()}
        vectors = _WordVectorsLayer([layers["rows"], layers["unseen"]], embeddings, name="embeddings")
        self.embeddings = vectors.W
        self.document = _LookupLayer([vectors, layers["document"]])  # (batch, |D|, embedding size)
        self.query = _LookupLayer([vectors, layers["query"]])  # (batch, |Q|, embedding size)
        self.document_mask, self.query_mask = layers["document_mask"], layers["query_mask"]

        # For a reader that points: which word is at each position, and how many the batch has.
        self.document_words = layers["document"]
        self.num_words = self.variables["rows"].shape[0] + self.variables["unseen"].shape[0]
        # For one that picks a label.
        self.label_mask, self.num_labels = layers["label_mask"], num_labels


class _WordVectorsLayer(MergeLayer):
    """The vectors of a batch's distinct words: rows of the embeddings, then unseen words' fixed ones."""

    def __init__(self, incomings: list[InputLayer], W: np.ndarray, name: str):
        super().__init__(incomings, name=name)
        self.size = W.shape[1]
        self.W = self.add_param(W, W.shape, name="W")

    def get_output_shape_for(self, input_shapes: list[tuple]) -> tuple:
        return None, self.size

    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        rows, unseen = inputs
        return T.concatenate([self.W[rows], unseen])


class _LookupLayer(MergeLayer):
    def get_output_shape_for(self, input_shapes: list[tuple]) -> tuple:
        vectors, words = input_shapes
        return (*words, vectors[1])

    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        vectors, words = inputs
        return vectors[words]
