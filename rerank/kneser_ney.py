"""Interpolated modified Kneser-Ney (Chen & Goodman 1998), with the conventions of KenLM's lmplz.

p(w | h) = (a(hw) - D(a(hw))) / Σ_v a(hv) + γ(h) p(w | h without its first word)

where a is the adjusted count, D its discount, and γ(h) the share that discounting and pruning took from h.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np

from rerank.corpus import END, START, Text

FALLBACK_DISCOUNTS = np.array([0, 0.5, 1, 1.5])


@dataclass
class Ngrams:
    """One order of a model. `context` and `suffix` are rows of the order below; a unigram's row is its id."""

    context: np.ndarray  # the n-gram without its last word
    suffix: np.ndarray  # the n-gram without its first word
    word: np.ndarray  # its last word
    log_prob: np.ndarray  # log10
    log_backoff: np.ndarray  # log10 γ; 0 where nothing follows


@dataclass(frozen=True)
class NgramModel:
    words: list[str]
    orders: list[Ngrams]


@dataclass(frozen=True)
class _Counts:
    context: np.ndarray
    suffix: np.ndarray
    word: np.ndarray
    count: np.ndarray


def estimate(text: Text, order: int, prune: Sequence[int] = (0,), highest: int | None = None) -> NgramModel:
    """Estimate a model without the n-grams seen `prune[n - 1]` times or fewer.

    The thresholds start at 0 and never fall; the last one also holds for the higher orders.
    With `highest`, the orders above it are left out, and the rest are as in the whole model.
    """
    orders: list[Ngrams] = []
    # Below the unigrams lies one empty context, and the uniform distribution over every word but <s>.
    lower_prob, lower_size, lower_kept = np.array([1 / (len(text.words) - 1)]), 1, None
    for n, (grams, longer) in enumerate(islice(pairwise(chain(_count(text, order), [None])), highest), 1):
        assert grams is not None
        context, suffix, word, adjusted = grams.context, grams.suffix, grams.word, _adjust(grams, longer)
        if n == 1:
            adjusted[START] = 0  # never predicted
        discount = discounts(adjusted)
        total = np.maximum(np.bincount(context, adjusted, lower_size), 1)

        if threshold := prune[:n][-1]:
            kept = grams.count > threshold
            context, suffix, word, adjusted = context[kept], suffix[kept], word[kept], adjusted[kept]
            if lower_kept is not None:
                row = lower_kept.cumsum(dtype=np.int32) - 1  # the rows of the order below after pruning
                context, suffix, total = row.take(context), row.take(suffix), total[lower_kept]
            lower_kept = kept

        share = adjusted - discount.take(adjusted, mode="clip")
        backoff = 1 - np.bincount(context, share, len(total)) / total
        prob = share / total.take(context) + backoff.take(context) * lower_prob.take(suffix)

        if orders:
            orders[-1].log_backoff = _log10(backoff)
        orders.append(Ngrams(context, suffix, word, _log10(prob), np.zeros(len(prob), np.float32)))
        lower_prob, lower_size = prob, len(grams.count)
    orders[0].log_prob[START] = 0
    return NgramModel(text.words, orders)


def discounts(adjusted: np.ndarray) -> np.ndarray:
    """D(0), D(1), D(2) and D(3+): D(k) = k - (k + 1) Y t[k + 1] / t[k], where t[k] n-grams have count k."""
    t = np.bincount(np.minimum(adjusted, 5), minlength=5).tolist()
    if not all(t[1:4]):
        return FALLBACK_DISCOUNTS
    y = t[1] / (t[1] + 2 * t[2])
    amounts = [k - (k + 1) * y * t[k + 1] / t[k] for k in (1, 2, 3)]
    # A discount of 0 could leave a context nothing for the words it has not seen.
    return np.array([0, *amounts]) if min(amounts) > 1e-9 else FALLBACK_DISCOUNTS


def _adjust(grams: _Counts, longer: _Counts | None) -> np.ndarray:
    """How many different words precede each n-gram; its own count at the top order and after <s>."""
    if longer is None:
        return grams.count.copy()
    predecessors = np.bincount(longer.suffix, minlength=len(grams.count))
    return np.where(predecessors > 0, predecessors, grams.count)


def _count(text: Text, order: int) -> Iterator[_Counts]:
    """The distinct n-grams of each order in turn. Each is coded as one number: (context's row, last word)."""
    size = len(text.words)
    empty = np.zeros(size, np.int32)
    yield _Counts(empty, empty, np.arange(size, dtype=np.int32), np.bincount(text.ids, minlength=size))

    row_at = text.ids.copy()  # the row of the n-gram that starts at each position
    # Where each n-gram starts, its row and its last word. From the bigrams on, they are sorted by row.
    starts, rows, words = np.arange(len(text.ids), dtype=np.int32), text.ids, text.ids
    for n in range(2, order + 1):
        goes_on = words != END
        starts, contexts = starts[goes_on], rows[goes_on]
        words = text.ids[n - 1 :].take(starts)
        by_row, is_new = _sort(contexts.astype(np.int64) * size + words)
        starts, words = starts.take(by_row), words.take(by_row)
        first, rows = is_new.nonzero()[0], is_new.cumsum(dtype=np.int32) - 1
        suffixes, count = row_at[1:].take(starts.take(first)), np.bincount(rows).astype(np.int32)
        grams = _Counts(contexts.take(by_row.take(first)), suffixes, words.take(first), count)
        row_at.put(starts, rows)
        del by_row, first, contexts  # or they would stay in memory while this order is estimated
        yield grams


def _sort(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order that sorts the keys, and which keys then differ from the one before."""
    by_key = keys.argsort(kind="stable")  # Timsort, which is quick as the contexts are in order already
    keys = keys.take(by_key)
    is_new = np.empty(len(keys), bool)
    is_new[:1], is_new[1:] = True, keys[1:] != keys[:-1]
    return by_key, is_new


def _log10(prob: np.ndarray) -> np.ndarray:
    return np.minimum(np.log10(prob), 0).astype(np.float32)  # KenLM refuses a rounding error above 0
