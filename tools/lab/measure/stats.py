# SPDX-License-Identifier: GPL-2.0
"""Medians and differences, by exact methods that assume no distribution."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def _sign_rank(count: int) -> int:
    """How many samples at each end lie outside the median's interval."""
    rank = 0
    while (2 * sum(math.comb(count, below) for below in range(rank + 2))
           <= ALPHA * 2 ** count):
        rank += 1
    return rank


def confidence(count: int) -> float:
    """That of middle()'s interval: 95% or more from six samples on."""
    outside = sum(math.comb(count, below)
                  for below in range(_sign_rank(count) + 1))
    return 1 - 2 * outside / (1 << count)


def middle(values: Sequence[float]) -> Estimate:
    """The median, with its confidence interval from the sign test."""
    ordered, rank = sorted(values), _sign_rank(len(values))
    return Estimate(median(ordered), ordered[rank], ordered[-1 - rank])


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
    u, seen = -1, ways[0]
    while 2 * seen <= ALPHA * math.comb(m + n, m):
        u += 1
        seen += ways[u + 1]
    return u


def shift(old: Sequence[float], new: Sequence[float]) -> Estimate | None:
    """By how much `new` exceeds `old`, or None if the samples are too few.

    This is Hodges and Lehmann's estimate. Its 95% interval leaves out zero
    just if the two-sided Mann-Whitney test is significant, with ties counted
    against a difference.
    """
    rank = _critical(len(old), len(new))
    if rank < 0:
        return None
    differences = sorted(b - a for a in old for b in new)
    return Estimate(median(differences), differences[rank],
                    differences[-1 - rank])


@functools.cache
def _critical_paired(count: int) -> int:
    """The largest significant sum of signed ranks, or -1 if there is none."""
    # How many subsets of the ranks have each sum.
    ways = [1] + [0] * (count * (count + 1) // 2)
    for rank in range(1, count + 1):
        for total in range(len(ways) - 1, rank - 1, -1):
            ways[total] += ways[total - rank]
    total, seen = -1, ways[0]
    while 2 * seen / (1 << count) <= ALPHA:
        total += 1
        seen += ways[total + 1]
    return total


def paired_shift(differences: Sequence[float]) -> Estimate | None:
    """As shift(), for the differences within pairs, by Wilcoxon's test."""
    rank = _critical_paired(len(differences))
    if rank < 0:
        return None
    means = sorted((a + b) / 2 for index, a in enumerate(differences)
                   for b in differences[index:])
    return Estimate(median(means), means[rank], means[-1 - rank])
