# SPDX-License-Identifier: GPL-2.0
"""Whether the series costs more than another side beyond its noise, from paired seeds.

Each seed gives a figure on both sides. The ratio is that of their means. Its noise is half of its
95% interval, by Student's t on how far each seed's pair lies from that ratio. This takes those
distances to be roughly normal: the exact tests of stats.py can say nothing about five pairs.

The series may cost a limit times the other side, plus the noise. But noise excuses at most
MOST_NOISE of the other side's figure, so a measured loss of 20% misses a limit of 1.05 or 1.10
however the seeds scatter. A case that scatters more can therefore miss by chance, which more seeds
settle. One seed has no known noise, and is allowed none.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

MOST_NOISE = 0.09

# Student's t for a two-sided 95% interval, from the degrees of freedom at which it is listed.
_STUDENT = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 7: 2.36, 8: 2.31, 9: 2.26,
            11: 2.20, 14: 2.14, 19: 2.09, 29: 2.05, 59: 2.00}


@dataclass(frozen=True)
class Comparison:
    """The means of both sides, and the noise of the series' in the same unit."""

    other: float
    series: float
    noise: float

    def allowed(self, limit: float, floor: float) -> float:
        """The most that the series may cost. An excess of up to `floor` never counts."""
        return max(limit * self.other + min(self.noise, MOST_NOISE * self.other),
                   self.other + floor)

    def ratio(self) -> str:
        """With its interval, or nothing if the other side's figure is 0."""
        if not self.other:
            return ""
        return f"{self.series / self.other:.2f} ±{self.noise / self.other:.2f}"


def compare(pairs: Sequence[tuple[float, float]]) -> Comparison:
    """Each pair is one seed's figure on the other side and on the series."""
    other, series = (fmean(side) for side in zip(*pairs))
    if len(pairs) == 1:
        return Comparison(other, series, 0)
    ratio = series / other if other else 0
    student = _STUDENT[max(freedom for freedom in _STUDENT if freedom < len(pairs))]
    scatter = stdev(new - ratio * old for old, new in pairs)
    return Comparison(other, series, student * scatter / math.sqrt(len(pairs)))
