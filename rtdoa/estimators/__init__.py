"""From features to directions. `METHODS` maps each method's name to its parts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rtdoa.estimators.cnn import segmented_cnns
from rtdoa.estimators.model import Model
from rtdoa.estimators.music import music_peak

# Each takes an SHD covariance to the strongest source's direction and a strength from 0 to 1.
FINDERS: dict[str, Callable[[Model, np.ndarray], tuple[np.ndarray, float]]] = {
    "cnn": segmented_cnns,
    "music": lambda model, shd: music_peak(shd),
}


@dataclass(frozen=True)
class Method:
    finders: tuple[str, ...]
    selected: bool = True  # whether the covariance holds only direct-path bins
    refined: bool = False  # whether steered beams measure the direction, once the finders have proposed it


METHODS = {
    "fused": Method(("cnn", "music"), refined=True),
    "aed-s": Method(("cnn",)),
    "dpd-music": Method(("music",)),
    "sh-music": Method(("music",), selected=False),
}
