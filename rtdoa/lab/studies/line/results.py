"""What the study measured."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rtdoa.lab.studies.line.bound import line_bound
from rtdoa.lab.studies.line.errors import decibels, split_without_misses
from rtdoa.lab.studies.line.signals import CONFIGURATIONS, FAULT_GAINS, trial_directions
from rtdoa.lab.studies.line.size import Size

SOURCES, SOURCE_NAMES = (1, 2), ("one source", "two sources")
ESTIMATORS = ("CBF", "MUSIC", "CNN")
CBF, MUSIC, CNN = range(3)
INNER = 0.8  # beyond it, a direction is within about a beamwidth of where u wraps


@dataclass(frozen=True)
class Results:
    size: Size
    # For each case: (sources, SNRs, configurations, estimators, squared bias and variance, directions).
    splits: dict[str, np.ndarray]
    losses: np.ndarray  # (sources, SNRs, folds, training and validation)
    em32_errors: np.ndarray  # (directions, cases, SNRs, methods, draws, 2)
    em32_bounds: np.ndarray  # (directions, cases, SNRs, methods)

    def mse(self, case: str) -> np.ndarray:
        """(sources, SNRs, configurations, estimators)"""
        return self.splits[case].sum(-2).mean(-1)

    def inner_mse(self, case: str) -> np.ndarray:
        """The same, over the test directions that keep away from the array's ends."""
        inner = [np.abs(self.directions(sources)).max(1) < INNER for sources in SOURCES]
        return np.array(
            [split.sum(-2)[..., kept].mean(-1) for split, kept in zip(self.splits[case], inner, strict=True)]
        )

    def split(self, case: str) -> np.ndarray:
        """(sources, SNRs, estimators, squared bias and variance), over all configurations and directions."""
        return self.splits[case].mean((2, -1))

    def lead(self, case: str, rival: int = MUSIC) -> np.ndarray:
        """(sources, SNRs, configurations): the decibels by which the CNN's error is below its rival's."""
        return decibels(self.mse(case)[..., rival] / self.mse(case)[..., CNN])

    def bound(self, case: str) -> np.ndarray:
        """(sources, SNRs, configurations). As in the paper, muffled counts as missing, and perturbed has none."""
        if case in FAULT_GAINS:
            return self._bounds[..., 1:]
        return self._bounds[..., :1] * (1 if case == "perfect" else np.nan)

    def em32_split(self) -> np.ndarray:
        """(cases, SNRs, methods, squared bias and variance) in degrees squared."""
        errors = np.moveaxis(self.em32_errors, 0, 3)
        splits = [split_without_misses(errors[at]) for at in np.ndindex(errors.shape[:3])]
        return np.reshape(splits, (*errors.shape[:3], 2))

    def directions(self, sources: int) -> np.ndarray:
        return trial_directions(sources)[:: self.size.direction_step]

    @cached_property
    def _bounds(self) -> np.ndarray:
        """In u the bound is the same for all test directions, so the first stands for them."""
        return np.array(
            [
                [[line_bound(u, snr, missing) for missing in ((), *CONFIGURATIONS)] for snr in self.size.snrs]
                for u in (self.directions(sources)[0] for sources in SOURCES)
            ]
        )
