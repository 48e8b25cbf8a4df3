# SPDX-License-Identifier: GPL-2.0
"""Tables of figures, and text from saved runs that has to stay text."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1   # how many columns come before the figures

    def __str__(self) -> str:
        """Markdown that reads well in a terminal too."""
        widths = [max(3, *map(len, column)) for column in zip(self.header, *self.rows)]
        rule = ["-" * (width - 1) + ("-" if index < self.labels else ":")
                for index, width in enumerate(widths)]

        def line(cells: Sequence[str]) -> str:
            return "| " + " | ".join(self._padded(cells, widths)) + " |"

        return "\n".join([self.caption, "", *map(line, (self.header, rule, *self.rows))])

    def plain_columns(self) -> str:
        """For a mail: no caption, and no markup."""
        rows = [[cell.replace("**", "") for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows)]
        return "\n".join("  ".join(self._padded(row, widths)).rstrip() for row in rows)

    def _padded(self, cells: Sequence[str], widths: Sequence[int]) -> list[str]:
        return [cell.ljust(width) if index < self.labels else cell.rjust(width)
                for index, (cell, width) in enumerate(zip(cells, widths))]


def number(value: float) -> str:
    """Three significant digits, or all those before the point. A count has no decimals."""
    size = abs(value)
    if math.isnan(size):
        return ""
    if size >= 100 or size == int(size):
        return f"{value:,.0f}"
    return f"{value:.1f}" if size >= 10 else f"{value:.2f}"


def printable(value: object) -> str:
    return "".join(char if char.isprintable() else "\ufffd" for char in str(value))


def code(value: object) -> str:
    """A code span, inside which Markdown has no markup and makes no link."""
    words = printable(value).replace("|", r"\|")
    fence = "`" * max(map(len, re.findall("`*", words)))
    pad = " " if fence else ""
    return f"`{fence}{pad}{words}{pad}{fence}`"


def text(value: object) -> str:
    plain = re.fullmatch(r"(?i)(?!.*www\.)[a-z0-9 (),.:+-]*", str(value))
    return str(value) if plain else code(value)


def stacked(tables: Mapping[str, Table]) -> Table:
    """The tables of several hosts, one under the other."""
    first = next(iter(tables.values()))
    return Table(first.caption, ["host", *first.header],
                 [["" if index else host, *row] for host, table in tables.items()
                  for index, row in enumerate(table.rows)], first.labels + 1)


def beside(tables: Mapping[str, Table]) -> Table:
    """The same, side by side. Rows with the same labels become one."""
    first = next(iter(tables.values()))
    labels, names = first.labels, first.header[first.labels:]
    hosts = [{tuple(row[:labels]): row[labels:] for row in table.rows}
             for table in tables.values()]
    header = [*first.header[:labels]]
    for host in tables:
        header += [f"{host}: {names[0]}".removesuffix(": "), *names[1:]]
    return replace(first, header=header, rows=[
        [*label, *(cell for rows in hosts for cell in rows.get(label, [""] * len(names)))]
        for label in dict.fromkeys(label for rows in hosts for label in rows)])
