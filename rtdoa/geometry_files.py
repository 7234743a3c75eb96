"""A user's own sphere, from a table of capsule positions or from a SOFA file."""

import re
from pathlib import Path

import numpy as np

from rtdoa.errors import InputError
from rtdoa.settings import MOST_CAPSULES
from rtdoa.sphere.arrays import Sphere, supported_order
from rtdoa.sphere.directions import from_azimuth_colatitude, from_azimuth_elevation
from rtdoa.tables import Table, read_table

RADII = (0.005, 0.15)  # metres
_METRES = {"m": 1.0, "metres": 1.0, "meters": 1.0, "cm": 0.01, "mm": 0.001}
_ALIASES = {
    "azimuth": ("az", "azi", "azim"),
    "elevation": ("el", "ele", "elev"),
    "colatitude": ("colat", "inclination", "zenith"),
    "radius": ("r",),
    "channel": ("ch", "capsule", "mic", "microphone"),
}
_LAYOUTS = [("azimuth", "elevation", "radius"), ("azimuth", "colatitude", "radius"), ("x", "y", "z")]


def read_geometry(path: Path, name: str | None = None) -> Sphere:
    positions, rigid = _from_sofa(path) if path.suffix.lower() == ".sofa" else _from_table(path)
    if not 4 <= len(positions) <= MOST_CAPSULES:
        raise InputError(f"{path} lists {len(positions)} capsules. An array has from 4 to {MOST_CAPSULES}.")
    radii = np.linalg.norm(positions, axis=1)
    radius = float(radii.mean())
    if not RADII[0] <= radius <= RADII[1]:
        raise InputError(
            f"{path}: the radius is {radius:g} m, and must be from {RADII[0]} to {RADII[1]} m. "
            "If the lengths are in another unit, put it in the heading: radius (cm)."
        )
    if np.abs(radii - radius).max() > 0.1 * radius:
        odd = int(np.abs(radii - radius).argmax())
        raise InputError(f"{path}: capsule {odd + 1} is {radii[odd]:g} m from the centre. All must lie on one sphere.")
    sphere = Sphere(name or path.name, positions / radii[:, None], radius, rigid)
    first, second = np.nonzero(np.triu(sphere.capsules @ sphere.capsules.T, 1) > 1 - 1e-6)
    if len(first):
        raise InputError(
            f"{path}: capsules {first[0] + 1} and {second[0] + 1} are in the same place. Check their rows."
        )
    if not supported_order(sphere.sampling(1)):
        raise InputError(
            f"{path}: the capsules lie in one plane or one patch. If angles are radians, write azimuth (rad)."
        )
    return sphere


def _from_table(path: Path) -> tuple[np.ndarray, bool]:
    table = read_table(path, *_LAYOUTS, aliases=_ALIASES)
    if not table.rows:
        raise InputError(f"{path} lists no capsules. Add one row for each.")
    layout = next(layout for layout in _LAYOUTS if set(layout) <= set(table.headings))
    if layout[0] == "x":
        positions = np.stack([_lengths(table, axis) for axis in layout], 1)
    else:
        azimuth, angle = _degrees(table, "azimuth"), _degrees(table, layout[1])
        low, high = (-90, 90) if layout[1] == "elevation" else (0, 180)
        if angle.min() < low - 0.01 or angle.max() > high + 0.01:
            raise InputError(
                f"{path}: {layout[1]} runs from {angle.min():g} to {angle.max():g} degrees, outside {low} to {high}. "
                "Head the column elevation if it counts up from the horizon, or colatitude if down from the top."
            )
        convert = from_azimuth_elevation if layout[1] == "elevation" else from_azimuth_colatitude
        positions = convert(azimuth, angle) * _lengths(table, "radius")[:, None]
    if "channel" in table.headings:
        channels = table.numbers("channel")
        if channels.min() not in (0, 1) or np.any(np.diff(np.sort(channels)) != 1):
            raise InputError(f"{path}: the channel numbers skip or repeat. List each capsule once, counting from 1.")
        positions = positions[np.argsort(channels)]
    baffles = {cells.get("baffle", "").lower() for _, cells in table.rows} - {""}
    if baffles not in (set(), {"rigid"}, {"open"}):
        raise InputError(f"{path}: baffle is {' and '.join(sorted(baffles))}. Write either rigid or open.")
    return positions, baffles != {"open"}


def _units(table: Table, column: str) -> set[str]:
    return set(re.split(r"[\W_]+", table.headings[column])[1:])


def _lengths(table: Table, column: str) -> np.ndarray:
    return table.numbers(column) * next((_METRES[unit] for unit in _units(table, column) & _METRES.keys()), 1)


def _degrees(table: Table, column: str) -> np.ndarray:
    values = table.numbers(column)
    return np.degrees(values) if _units(table, column) & {"rad", "radian", "radians"} else values


def _from_sofa(path: Path) -> tuple[np.ndarray, bool]:
    import h5py

    def text(attributes: h5py.AttributeManager, key: str) -> str:
        value = attributes.get(key, "")
        return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).lower()

    try:
        with h5py.File(path) as file:
            receivers = file["ReceiverPosition"]
            positions = np.array(receivers[:, :, 0] if receivers.ndim == 3 else receivers, float)
            spherical = "spherical" in text(receivers.attrs, "Type")
            described = text(file.attrs, "ListenerDescription") + " " + text(file.attrs, "ReceiverDescription")
    except (OSError, KeyError) as error:
        raise InputError(
            f"Cannot read receiver positions from {path}. Give a SOFA file of a microphone array."
        ) from error
    if spherical:
        if np.abs(positions[:, 1]).max() > 90.01:
            raise InputError(
                f"{path}: elevations pass 90 degrees, against the SOFA standard. List the capsules in a CSV."
            )
        positions = from_azimuth_elevation(positions[:, 0], positions[:, 1]) * positions[:, 2:]
    return positions, not re.search(r"\bopen[- ](sphere|array)", described)
