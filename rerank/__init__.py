"""A second pass that proof-reads a reader's best answers in their sentence (Cui et al. 2017)."""

from rerank._reranker import Reranker
from rerank.features import FEATURES, Models, filled

__all__ = ["FEATURES", "Models", "Reranker", "filled"]
