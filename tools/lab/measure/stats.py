# SPDX-License-Identifier: GPL-2.0
"""Medians and differences, by exact methods that assume no distribution."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations_with_replacement
from statistics import median

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


@functools.cache
def _critical(*factors: tuple[int, int]) -> int:
    """The largest significant value of a statistic, or -1 if there is none.

    How many of the equally likely outcomes give it the value n is the coefficient
    of q^n in a product, to which each factor (a, b) gives (1 - q^a) / (1 - q^b).
    """
    ways = [1] + [0] * sum(a - b for a, b in factors)
    for a, b in factors:
        for n in reversed(range(a, len(ways))):
            ways[n] -= ways[n - a]
        for n in range(b, len(ways)):
            ways[n] += ways[n - b]
    outcomes = sum(ways)
    return sum(2 * tail / outcomes <= ALPHA for tail in accumulate(ways)) - 1


def _estimate(values: Iterable[float], rank: int) -> Estimate:
    """The median, in an interval that leaves out `rank` values at each end."""
    ordered = sorted(values)
    return Estimate(median(ordered), ordered[rank], ordered[-1 - rank])


def _sign_rank(count: int) -> int:
    # Each sample is below the median or not: 1 + q.
    return max(0, _critical(*[(2, 1)] * count))


def confidence(count: int) -> float:
    """That of middle()'s interval: 95% or more from six samples on."""
    outside = sum(math.comb(count, below)
                  for below in range(_sign_rank(count) + 1))
    return 1 - 2 * outside / (1 << count)


def middle(values: Sequence[float]) -> Estimate:
    """The median, with its confidence interval from the sign test."""
    return _estimate(values, _sign_rank(len(values)))


def shift(old: Sequence[float], new: Sequence[float]) -> Estimate | None:
    """By how much `new` exceeds `old`, or None if the samples are too few.

    This is Hodges and Lehmann's estimate. Its 95% interval leaves out zero
    just if the two-sided Mann-Whitney test is significant, with ties counted
    against a difference.
    """
    # The orders that give each U are counted by the Gaussian binomial.
    rank = _critical(*((len(new) + step, step) for step in range(1, len(old) + 1)))
    return None if rank < 0 else _estimate((b - a for a in old for b in new), rank)


def paired_shift(differences: Sequence[float]) -> Estimate | None:
    """As shift(), for the differences within pairs, by Wilcoxon's test."""
    # Each rank is in the sum or not: 1 + q^rank.
    rank = _critical(*((2 * step, step) for step in range(1, len(differences) + 1)))
    means = ((a + b) / 2 for a, b in combinations_with_replacement(differences, 2))
    return None if rank < 0 else _estimate(means, rank)
