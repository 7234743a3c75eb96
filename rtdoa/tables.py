"""Tables of numbers as people and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtdoa.errors import InputError

_SEPARATORS = (",", ";", "\t", "|", " ")
_HEADER_WITHIN_LINES = 50


@dataclass(frozen=True)
class Table:
    path: Path
    title: str  # whatever stands above the header
    headings: dict[str, str]  # column name to the heading as typed, in lower case: "radius" to "radius (cm)"
    rows: list[tuple[int, dict[str, str]]]  # line number, and cells by column name

    def numbers(self, column: str) -> np.ndarray:
        return np.array([self._number(line, column, cells.get(column, "")) for line, cells in self.rows])

    def check_version(self, format_name: str, newest: int) -> None:
        stated = re.search(rf"{format_name} (\d+)", self.title)
        if stated and int(stated[1]) > newest:
            raise InputError(f"{self.path} is in format version {stated[1]}, from a newer rtdoa. Upgrade rtdoa.")

    def _number(self, line: int, column: str, cell: str) -> float:
        try:
            value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").rstrip("\N{DEGREE SIGN}"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"{self.path}, line {line}: {column} is {cell!r}, which is not a number.")
        return value


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the name and the folder.") from error


def read_table(path: Path, *layouts: Sequence[str], aliases: Mapping[str, Sequence[str]] | None = None) -> Table:
    """Reads the table under the first line that names all the columns of one layout, with whichever separator it uses.

    A column's name is the first word of its heading, in any letter case. Empty rows and # comments are skipped.
    """
    lines = read_text(path).splitlines()
    meanings = {alias: name for name, others in (aliases or {}).items() for alias in others}
    for at, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
        for separator in _SEPARATORS:
            headings = [heading.lower() for heading in _cells(line, separator)]
            names = [re.split(r"[\W_]", heading.lstrip("# "))[0] for heading in headings]
            names = [meanings.get(name, name) for name in names]
            needs = next((layout for layout in layouts if set(layout) <= set(names)), None)
            if not needs or (separator == " " and line.startswith("#")):
                continue
            if repeated := [name for name in needs if names.count(name) > 1]:
                raise InputError(f"{path}, line {at + 1}: there are several {repeated[0]} columns. Keep one.")
            rows = []
            for number, row in enumerate(lines[at + 1 :], at + 2):
                cells = _cells(row, separator)
                if not any(cells) or cells[0].startswith("#") or [cell.lower() for cell in cells] == headings:
                    continue
                if any(cells[len(names) :]):
                    raise InputError(f"{path}, line {number}: there are more values than columns. Check the commas.")
                rows.append((number, dict(zip(names, cells, strict=False))))
            return Table(path, "\n".join(lines[:at]), dict(zip(names, headings, strict=True)), rows)
    wanted = "; or ".join(", ".join(layout) for layout in layouts)
    raise InputError(f"{path} has no header row that names the columns {wanted}. Add one.")


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
