"""Refinement off the grid: what the beams of a look say about a source near it."""

from collections.abc import Sequence

import numpy as np

from rtdoa.estimators.model import Model
from rtdoa.features.aperture import Look
from rtdoa.features.cues import Snapshot, beam_cues, steer


def examine(model: Model, snapshot: Snapshot, looks: Sequence[Look]) -> list[np.ndarray]:
    """Per look: sums for `refine`, which may be added over updates, and the examiner's impression.

    An impression starts with the logits that a source is sounding there, and that it is speech.
    """
    cues, products = beam_cues(steer(snapshot, looks), snapshot.power, snapshot.levels, _sharpness(looks))
    return model.run("examiner", cues=cues, products=products)


def refine(model: Model, sums: np.ndarray, looks: Sequence[Look]) -> list[np.ndarray]:
    """Per look and tangent: the source's offset in radians, and its precision (one over its variance)."""
    return model.run("refiner", sums=sums, sharpness=_sharpness(looks))


def _sharpness(looks: Sequence[Look]) -> np.ndarray:
    return np.array([look.sharpness for look in looks])
