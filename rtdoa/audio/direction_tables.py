"""Tables of directions that people write or other tools save: ground truth, and estimates."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from rtdoa.errors import InputError
from rtdoa.tables import Table, read_table

LARGEST_BYTES = 200_000_000  # about ten hours of four sources

_ALIASES = {
    "time": ("t", "seconds", "timestamp"),
    "start": ("onset", "begin"),
    "end": ("offset", "stop"),
    "azimuth": ("az", "azi", "azim"),
    "elevation": ("el", "ele", "elev"),
    "source": ("id", "track", "talker", "speaker"),
    "active": ("activity", "vad"),
    "file": ("filename", "recording"),
}
_FLAGS = {"1": True, "true": True, "yes": True, "y": True, "0": False, "false": False, "no": False, "n": False}
_MISSING = ("", "nan", "na", "n/a", "null", "none")


def check_size(path: Path) -> None:
    if path.is_file() and path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"{path} is larger than the limit of {LARGEST_BYTES // 10**6} MB. Split it.")


def read_directions(path: Path, recording: Path, layout: Sequence[str]) -> Table:
    """The rows about one recording: all, unless a `file` column names others."""
    check_size(path)
    table = read_table(path, layout, aliases=_ALIASES)
    if "file" not in table.headings:
        return table
    name = matching_name({cells.get("file", "") for _, cells in table.rows}, recording, path)
    return replace(table, rows=[row for row in table.rows if row[1].get("file", "") == name])


def matching_name(names: set[str], recording: Path, listed_in: Path) -> str:
    """The name that shares the longest ending with a recording's path. Files may have moved since it was written."""
    own = recording.resolve().parts[::-1]

    def shared(name: str) -> int:
        parts = PureWindowsPath(name).parts[::-1]  # takes either kind of slash
        if parts == (recording.stem,):
            return 1
        same = [ours == theirs for ours, theirs in zip(own, parts, strict=False)]
        count = [*same, False].index(False)
        # Every LOCATA folder ends alike, so there the task, the recording and the split must agree too.
        return count if count >= min(len(parts), 3 if "eigenmike" in own[0] else 1) else 0

    lengths = {name: shared(name) for name in names}
    best = [name for name, length in lengths.items() if length and length == max(lengths.values())]
    if not best:
        raise InputError(f"{listed_in} has nothing for {recording}. Check the file names in it.")
    if len(best) > 1:
        raise InputError(
            f"{listed_in} has {' and '.join(sorted(best)[:2])}, and either could be {recording}. Keep one."
        )
    return best[0]


def with_direction(table: Table) -> tuple[Table, Table]:
    """The rows that have an azimuth, and those that leave it empty."""
    blank = [cells.get("azimuth", "").lower() in _MISSING for _, cells in table.rows]
    given, empty = ([row for row, b in zip(table.rows, blank, strict=True) if b == wanted] for wanted in (False, True))
    return replace(table, rows=given), replace(table, rows=empty)


def seconds(table: Table, column: str) -> np.ndarray:
    unit = _unit(table, column, "ms|millis\\w*|min\\w*|samples?|frames?")
    if unit and not unit.startswith(("ms", "millis")):
        raise InputError(f"{table.path}: the column {table.headings[column]!r} is not in seconds. Give seconds.")
    return table.numbers(column) / (1000 if unit else 1)


def degrees(table: Table, column: str) -> np.ndarray:
    values = table.numbers(column) * (180 / np.pi if _unit(table, column, "rad\\w*") else 1)
    limit, remedy = (90, "degrees up from the horizon") if column == "elevation" else (360, "degrees")
    if (beyond := np.abs(values) > limit + 1e-2).any():
        line = table.rows[beyond.argmax()][0]
        raise InputError(f"{table.path}, line {line}: the {column} lies beyond {limit} degrees. Give {remedy}.")
    return values


def active_flags(table: Table) -> np.ndarray:
    """All true if there is no such column."""
    if "active" not in table.headings:
        return np.ones(len(table.rows), bool)
    flags = [_FLAGS.get(re.sub(r"[.,]0*$", "", cells.get("active", "").lower())) for _, cells in table.rows]
    if None in flags:
        line, cells = table.rows[flags.index(None)]
        raise InputError(f"{table.path}, line {line}: active is {cells.get('active', '')!r}. Write 1 or 0.")
    return np.array(flags, bool)


def source_numbers(table: Table) -> np.ndarray | None:
    """Each row's source, counted from 0 in order of appearance. Sources may have any names."""
    if "source" not in table.headings:
        return None
    numbers: dict[str, int] = {}
    names = (re.sub(r"^0+(?=\d)|[.,]0+$", "", cells.get("source", "").lower()) for _, cells in table.rows)
    found = np.array([numbers.setdefault(name, len(numbers)) for name in names], int)
    if "" in numbers and len(numbers) > 1:
        line = table.rows[np.argmax(found == numbers[""])][0]
        raise InputError(f"{table.path}, line {line}: the source is empty. Name it in every row.")
    return found


def _unit(table: Table, column: str, pattern: str) -> str | None:
    found = re.search(rf"[\W_]({pattern})\b", table.headings[column])
    return found[1] if found else None
