"""Ground truth: where each source of a recording was, and when it sounded."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from rtdoa.errors import InputError
from rtdoa.sphere.directions import from_azimuth_elevation, to_azimuth_elevation
from rtdoa.tables import read_table

VERSION = 1


@dataclass(frozen=True)
class Truth:
    times: np.ndarray  # (ticks,) seconds, rising
    directions: np.ndarray  # (sources, ticks, 3) unit vectors; NaN where a source is not there
    active: np.ndarray  # (sources, ticks) bool


def truth_path(recording: Path) -> Path:
    return recording.with_suffix(".truth.csv")


def truth_of(recording: Path) -> Truth | None:
    """The truth that lies beside a recording, if any does."""
    path = truth_path(recording)
    return read_truth(path) if path.is_file() else None


def read_truth(path: Path) -> Truth:
    table = read_table(path, ("time", "source", "azimuth", "elevation", "active"))
    table.check_version("rtdoa truth", VERSION)
    times, tick = np.unique(table.numbers("time"), return_inverse=True)
    names, source = np.unique(table.numbers("source"), return_inverse=True)
    if np.any(np.abs(table.numbers("elevation")) > 90):
        raise InputError(f"{path}: an elevation lies beyond 90 degrees. Give degrees up from the horizon.")
    directions = np.full((len(names), len(times), 3), np.nan)
    active = np.zeros(directions.shape[:2], bool)
    directions[source, tick] = from_azimuth_elevation(table.numbers("azimuth"), table.numbers("elevation"))
    active[source, tick] = table.numbers("active") > 0
    return Truth(times, directions, active)


def write_truth(truth: Truth, stream: TextIO) -> None:
    stream.write(f"# rtdoa truth {VERSION}\n")
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(["time", "source", "azimuth", "elevation", "active"])
    azimuth, elevation = to_azimuth_elevation(truth.directions)
    for tick, source in np.argwhere(np.isfinite(azimuth.T)):
        angles = f"{azimuth[source, tick]:.2f}", f"{elevation[source, tick]:.2f}"
        writer.writerow([f"{truth.times[tick]:.3f}", source + 1, *angles, int(truth.active[source, tick])])
