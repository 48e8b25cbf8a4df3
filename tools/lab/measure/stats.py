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


def _significant(ways: Sequence[int]) -> int:
    """The largest significant value of a statistic, or -1 if there is none.

    ways[n] is how many of the equally likely outcomes give it the value n.
    """
    outcomes = sum(ways)
    return sum(2 * tail / outcomes <= ALPHA for tail in accumulate(ways)) - 1


def _estimate(values: Iterable[float], rank: int) -> Estimate:
    """The median, in an interval that leaves out `rank` values at each end."""
    ordered = sorted(values)
    return Estimate(median(ordered), ordered[rank], ordered[-1 - rank])


def _sign_rank(count: int) -> int:
    return max(0, _significant([math.comb(count, below) for below in range(count + 1)]))


def confidence(count: int) -> float:
    """That of middle()'s interval: 95% or more from six samples on."""
    outside = sum(math.comb(count, below)
                  for below in range(_sign_rank(count) + 1))
    return 1 - 2 * outside / (1 << count)


def middle(values: Sequence[float]) -> Estimate:
    """The median, with its confidence interval from the sign test."""
    return _estimate(values, _sign_rank(len(values)))


@functools.cache
def _critical(m: int, n: int) -> int:
    """The largest significant Mann-Whitney U, or -1 if there is none."""
    # How many orders give each U: the Gaussian binomial's coefficients.
    ways = [1] + [0] * (m * n)
    for step in range(1, m + 1):
        for u in range(m * n, n + step - 1, -1):
            ways[u] -= ways[u - n - step]
        for u in range(step, m * n + 1):
            ways[u] += ways[u - step]
    return _significant(ways)


def shift(old: Sequence[float], new: Sequence[float]) -> Estimate | None:
    """By how much `new` exceeds `old`, or None if the samples are too few.

    This is Hodges and Lehmann's estimate. Its 95% interval leaves out zero
    just if the two-sided Mann-Whitney test is significant, with ties counted
    against a difference.
    """
    rank = _critical(len(old), len(new))
    return None if rank < 0 else _estimate((b - a for a in old for b in new), rank)


@functools.cache
def _critical_paired(count: int) -> int:
    """The largest significant sum of signed ranks, or -1 if there is none."""
    # How many subsets of the ranks have each sum.
    ways = [1] + [0] * (count * (count + 1) // 2)
    for rank in range(1, count + 1):
        for total in range(len(ways) - 1, rank - 1, -1):
            ways[total] += ways[total - rank]
    return _significant(ways)


def paired_shift(differences: Sequence[float]) -> Estimate | None:
    """As shift(), for the differences within pairs, by Wilcoxon's test."""
    rank = _critical_paired(len(differences))
    means = ((a + b) / 2 for a, b in combinations_with_replacement(differences, 2))
    return None if rank < 0 else _estimate(means, rank)
