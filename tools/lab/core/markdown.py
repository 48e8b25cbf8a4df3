# SPDX-License-Identifier: GPL-2.0
"""Tables that read well in a terminal and paste as Markdown."""

from collections.abc import Sequence


def number(value: float) -> str:
    """Three significant digits, or all those before the point."""
    size = abs(value)
    return f"{value:,.{0 if size >= 100 else 1 if size >= 10 else 2}f}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]],
          labels: int = 1) -> str:
    """Align the first `labels` columns to the left, the rest to the right."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows)]
    rule = ["-" * (width - 1) + ("-" if index < labels else ":")
            for index, width in enumerate(widths)]

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(
            cell.ljust(width) if index < labels else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(cells, widths))) + " |"

    return "\n".join(map(line, (header, rule, *rows)))
