"""Finds the array that a name or a geometry file stands for, and which inputs are its capsules."""

from collections.abc import Sequence
from functools import cache
from importlib import resources
from math import isqrt
from pathlib import Path

import numpy as np

from rtdoa.errors import InputError
from rtdoa.settings import PRESETS, parse_channels
from rtdoa.sphere.arrays import HIGHEST_ORDER, Array, Sphere, ambix, fuma
from rtdoa.sphere.directions import from_azimuth_elevation
from rtdoa.tables import read_table


def load_array(name: str | Path, channels: int | None = None) -> Array:
    """`channels` sets the order of `ambix`, which is otherwise the highest that the method uses."""
    if str(name).lower() in PRESETS:
        return _preset(str(name).lower(), min(isqrt(channels or 25) - 1, HIGHEST_ORDER))
    raise InputError(f"There is no array or file {str(name)!r}. Choose from {', '.join(PRESETS)} or a geometry file.")


def inputs_needed(array: str | Path | None = None, channels: str | Sequence[int] | None = None) -> int:
    """How many inputs a device must have."""
    return max(parse_channels(channels)) if channels else load_array(array or "em32").channels


@cache
def _preset(name: str, order: int) -> Array:
    if name in ("ambix", "fuma"):
        return ambix(order) if name == "ambix" else fuma()
    with resources.as_file(resources.files("rtdoa.calibration") / f"{name}.csv") as path:
        table = read_table(path, ("azimuth", "elevation", "radius"))
    capsules = from_azimuth_elevation(table.numbers("azimuth"), table.numbers("elevation"))
    return Sphere(name, capsules, float(np.mean(table.numbers("radius"))))
