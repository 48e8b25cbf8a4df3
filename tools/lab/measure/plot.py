# SPDX-License-Identifier: GPL-2.0
"""Plot changes with their confidence intervals, as SVG."""

import math
from collections.abc import Sequence
from html import escape

from .compare import HEADLINES, METRICS, Change, Group

_COLOURS = {"better": "#0072b2", "worse": "#d55e00", "no difference": "#777777"}
_LABELS, _PANEL, _GAP, _ROW, _TOP = 330, 270, 40, 22, 62
_WIDTH = _LABELS + 2 * (_PANEL + _GAP)


def _text(x: float, y: float, words: str, anchor: str = "middle",
          colour: str = "#222222") -> str:
    return (f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" '
            f'fill="{colour}">{escape(words)}</text>')


def _line(x1: float, y1: float, x2: float, y2: float, colour: str,
          width: int = 1) -> str:
    return (f'<path d="M{x1:.1f} {y1:.0f}L{x2:.1f} {y2:.0f}" stroke="{colour}" '
            f'stroke-width="{width}"/>')


def _panel(left: int, title: str, changes: Sequence[Change | None]) -> list[str]:
    drawn = [(row, change.estimate, _COLOURS[change.verdict])
             for row, change in enumerate(changes)
             if change and change.estimate and change.relative]
    low = min([-1.0, *(size.low for _, size, _ in drawn)])
    high = max([1.0, *(size.high for _, size, _ in drawn)])
    power = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10)
                if 5 * power * factor >= high - low)
    first, last = math.floor(low / step), math.ceil(high / step)

    def x(percent: float) -> float:
        return float(left + _PANEL * (percent / step - first) / (last - first))

    bottom = _TOP + _ROW * len(changes)
    parts = [_text(left + _PANEL / 2, _TOP - 12, title)]
    for tick in (index * step for index in range(first, last + 1)):
        parts += [_line(x(tick), _TOP, x(tick), bottom,
                        "#dddddd" if tick else "#222222"),
                  _text(x(tick), bottom + 16, f"{tick:+g}%" if tick else "0")]
    for row, size, colour in drawn:
        y = _TOP + _ROW * (row + 0.5)
        parts += [_line(x(size.low), y, x(size.high), y, colour, 2),
                  f'<circle cx="{x(size.value):.1f}" cy="{y:.0f}" r="4" '
                  f'fill="{colour}"/>']
    return parts


def changes(title: str, groups: Sequence[Group], old: str, new: str) -> str:
    """Each workload's own figure on the left, and reclaim time on the right."""
    height = _TOP + _ROW * len(groups) + 52
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" '
             f'height="{height}" font-family="sans-serif" font-size="12">',
             f'<rect width="{_WIDTH}" height="{height}" fill="white"/>',
             _text(_WIDTH / 2, 22, f"{title}: {new} against {old}, with 95% "
                   "confidence intervals")]
    for row, group in enumerate(groups):
        parts.append(_text(_LABELS - 14, _TOP + _ROW * row + 15,
                           f"{group.label}{', THP' * group.thp}: "
                           + METRICS[HEADLINES[group.workload]], "end"))
    parts += _panel(_LABELS, "the workload's figure", [
        group.change(HEADLINES[group.workload], old, new) for group in groups])
    parts += _panel(_LABELS + _PANEL + _GAP, "the host's reclaim CPU time", [
        group.change("reclaim_ms", old, new) for group in groups])
    parts += [_text(_LABELS + 170 + 120 * index, height - 12, f"● {verdict}",
                    colour=colour)
              for index, (verdict, colour) in enumerate(_COLOURS.items())]
    return "\n".join([*parts, "</svg>\n"])
