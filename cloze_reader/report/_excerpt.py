"""The part of a long document's matrix that is worth showing."""

import numpy as np


def attended_rows(attention: np.ndarray, limit: int) -> list[int]:
    """The positions that get most of the final attention, in reading order."""
    return sorted(np.argsort(-attention, kind="stable")[:limit].tolist())


def describe_rows(attention: np.ndarray, rows: list[int]) -> str:
    if len(rows) == len(attention):
        return f"All {len(rows)} words of the document."
    return (
        f"The {len(rows)} most attended of the document's {len(attention):,} words, in reading order. "
        f"They hold {100 * attention[rows].sum():.1f} % of the final attention."
    )
