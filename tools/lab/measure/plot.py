# SPDX-License-Identifier: GPL-2.0
"""Plots, as SVG: ratios with their confidence intervals, and lines."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape

from .compare import Change
from .tables import printable

_INK, _GRID = "#222222", "#dddddd"
_COLOURS = ("#0072b2", "#d55e00", "#777777", "#009e73", "#cc79a7", "#e69f00")
_VERDICTS = dict(zip(("better", "worse", "no difference"), _COLOURS))
_LABELS, _PANEL, _GAP, _ROW, _TOP = 330, 270, 40, 22, 62


def _text(x: float, y: float, words: str, anchor: str = "middle", colour: str = _INK) -> str:
    return (f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" '
            f'fill="{colour}">{escape(printable(words))}</text>')


def _line(points: Iterable[tuple[float, float]], colour: str, width: int = 1) -> str:
    path = "L".join(f"{x:.1f} {y:.1f}" for x, y in points)
    return f'<path d="M{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def _dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{colour}"/>'


def _axis(values: Sequence[float], start: float,
          end: float) -> tuple[list[float], Callable[[float], float]]:
    """Round ticks that span `values`, and where on the page a value lies."""
    span = max(values) - min(values) or 1
    power: float = 10 ** math.floor(math.log10(span / 5))
    step = next((power * factor for factor in (1, 2, 5) if 5 * power * factor >= span), power * 10)
    first = math.floor(min(values) / step)
    last = max(first + 1, math.ceil(max(values) / step))
    return ([index * step for index in range(first, last + 1)],
            lambda value: start + (end - start) * (value / step - first) / (last - first))


def _page(title: str, width: int, height: int, parts: Iterable[str],
          legend: Mapping[str, str]) -> str:
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" '
        f'height="{height}" font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        _text(width / 2, 22, title), *parts,
        *(_text(width / 2 + 120 * (index - (len(legend) - 1) / 2), height - 12, f"● {name}",
                colour=colour) for index, (name, colour) in enumerate(legend.items())),
        "</svg>\n"])


def changes(title: str, labels: Sequence[str], panels: Mapping[str, Sequence[Change]]) -> str:
    """A row for each label, with a change in each of the panels."""
    bottom = _TOP + _ROW * len(labels)
    parts = [_text(_LABELS - 14, _TOP + _ROW * row + 15, label, "end")
             for row, label in enumerate(labels)]
    for index, (name, panel) in enumerate(panels.items()):
        left = _LABELS + index * (_PANEL + _GAP)
        drawn = [(_TOP + _ROW * (row + 0.5), change.estimate, _VERDICTS[change.verdict])
                 for row, change in enumerate(panel) if change.estimate and change.ratio]
        ends = [end for _, size, _ in drawn for end in (size.low, size.high)]
        ticks, x = _axis([0.99, 1.01, *ends], left, left + _PANEL)
        for tick in ticks:
            parts += [_line([(x(tick), _TOP), (x(tick), bottom)], _GRID),
                      _text(x(tick), bottom + 16, f"{round((tick - 1) * 100, 3):+g}%")]
        parts += [_text(left + _PANEL / 2, _TOP - 12, name),
                  _line([(x(1), _TOP), (x(1), bottom)], _INK)]
        for y, size, colour in drawn:
            parts += [_line([(x(size.low), y), (x(size.high), y)], colour, 2),
                      _dot(x(size.value), y, colour)]
    return _page(title, _LABELS + len(panels) * (_PANEL + _GAP), bottom + 52, parts, _VERDICTS)


def lines(title: str, across: str, up: str,
          series: Mapping[str, Sequence[tuple[float, float]]]) -> str:
    """Up to six named lines of (x, y) points. The y axis includes zero."""
    left, right, bottom = 80, 600, 340
    points = [point for line in series.values() for point in line]
    columns, x = _axis([point[0] for point in points], left, right)
    rows, y = _axis([0, *(point[1] for point in points)], bottom, _TOP)
    parts = [_text(left, _TOP - 12, up, "start"), _text((left + right) / 2, bottom + 36, across),
             *(_text(x(tick), bottom + 18, f"{tick:,.10g}") for tick in columns)]
    for tick in rows:
        parts += [_line([(left, y(tick)), (right, y(tick))], _GRID),
                  _text(left - 8, y(tick) + 4, f"{tick:,.10g}", "end")]
    for line, colour in zip(series.values(), _COLOURS[:len(series)], strict=True):
        placed = [(x(a), y(b)) for a, b in sorted(line)]
        parts += [_line(placed, colour, 2), *(_dot(*point, colour) for point in placed)]
    return _page(title, right + 40, bottom + 72, parts, dict(zip(series, _COLOURS)))
