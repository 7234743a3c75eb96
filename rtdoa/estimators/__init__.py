"""From features to directions. `METHODS` maps each method's name to its parts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rtdoa.errors import InputError
from rtdoa.estimators.cnn import segmented_cnns
from rtdoa.estimators.model import Model
from rtdoa.estimators.music import music_peak
from rtdoa.estimators.paper import best_class, feature_of
from rtdoa.estimators.selection import Selection
from rtdoa.features.paper import live_sum
from rtdoa.settings import PAPER_NETWORKS

Found = tuple[np.ndarray, float]  # the strongest source's direction, and a strength from 0 to 1

# Each takes an SHD covariance.
FINDERS: dict[str, Callable[[Model, np.ndarray], Found]] = {
    "cnn": segmented_cnns,
    "music": lambda model, shd: music_peak(shd),
}


@dataclass(frozen=True)
class Method:
    finders: tuple[str, ...]
    selected: bool = True  # whether the covariance holds only direct-path bins
    refined: bool = False  # whether steered beams measure the direction, once the finders have proposed it

    def gather(self, selection: Selection, mask: np.ndarray) -> np.ndarray:
        """What the finders need of one update's bins. Those of several updates add up."""
        return selection.covariance(self.selected, mask)

    def find(self, model: Model, gathered: np.ndarray) -> dict[str, Found]:
        return {name: FINDERS[name](model, gathered) for name in self.finders}


@dataclass(frozen=True)
class PaperMethod(Method):
    """One of the paper's networks takes the place of the CNNs."""

    network: str = ""

    def gather(self, selection: Selection, mask: np.ndarray) -> np.ndarray:
        return live_sum(feature_of(self.network), selection.snapshot, mask)

    def find(self, model: Model, gathered: np.ndarray) -> dict[str, Found]:
        return {"cnn": best_class(model, self.network, gathered)}


METHODS = {
    "fused": Method(("cnn", "music"), refined=True),
    "aed-s": Method(("cnn",)),
    "dpd-music": Method(("music",)),
    "sh-music": Method(("music",), selected=False),
}


def method_named(given: str, model: Model) -> Method:
    name = str(given).lower()
    if name in model.paper_networks:
        return PaperMethod(("cnn",), selected=False, network=name)
    if model.paper_networks:
        raise InputError(
            f"This model has no network for {name}. Choose a --method from {', '.join(model.paper_networks)}."
        )
    if name in METHODS:
        return METHODS[name]
    if name in PAPER_NETWORKS:
        raise InputError(
            f"No {name} network is shipped. Run `rtdoa train SPEECH --network {name} --output DIR`; add --model DIR."
        )
    raise InputError(f"There is no method {given!r}. Choose from {', '.join(METHODS)}.")
