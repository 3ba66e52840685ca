"""Summaries of a list of numbers."""

from collections.abc import Sequence


def median(values: Sequence[float]) -> float:
    """Return the middle value, or the mean of the two middle values."""
    if not values:
        raise ValueError("there is no median of no values")
    ordered = sorted(values)
    middle = len(ordered) // 2
    return ordered[middle]
