"""Re-ranks a reader's best answers by how well each fits the query's sentence (Cui et al. 2017)."""

from rerank.features import FEATURES, LEARNERS, Models, filled
from rerank.reranker import Reranker

__all__ = ["FEATURES", "LEARNERS", "Models", "Reranker", "filled"]
