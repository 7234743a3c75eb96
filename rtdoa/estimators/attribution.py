"""Which track each bin's direct sound belongs to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rtdoa.estimators.selection import Selection
from rtdoa.features.aperture import HARMONICS
from rtdoa.features.covariances import covariance
from rtdoa.sphere.arrays import HIGHEST_ORDER
from rtdoa.sphere.harmonics import real_harmonics
from rtdoa.tracking import Track

BACKGROUND_KEPT = 0.93  # per look at it


class Claim(NamedTuple):
    """Sums of direct-path weight over the bins that point at a track."""

    wanted: float
    foremost: float  # of the wanted, in bins that point at no other track as well
    any_sound: float
    trailing: float  # of the wanted, in bins that a source held just before, as it would if the track were its echo


def claims(selection: Selection, tracks: Sequence[Track], shares: np.ndarray) -> list[Claim]:
    squares = shares**2
    wanted = squares * selection.weights
    foremost = wanted * (shares == shares.max(0))
    before = np.maximum(squares[:, :-2], squares[:, 1:-1]).reshape(len(tracks), -1)
    trailing = foremost[:, 2:].reshape(len(tracks), -1) @ before.T * [bool(track.id) for track in tracks]
    np.fill_diagonal(trailing, 0)
    any_sound = squares.reshape(len(tracks), -1) @ selection.by_kind[1].ravel()
    columns = wanted.sum((1, 2)), foremost.sum((1, 2)), any_sound, trailing.max(1)
    return [Claim(*row) for row in np.array(columns).T.tolist()]


class Background:
    """Where direct sound that is not speech has come from in the last seconds."""

    def __init__(self) -> None:
        self._covariance = np.zeros((HARMONICS, HARMONICS), "f4")

    def add(self, selection: Selection) -> None:
        speech, anything = selection.by_kind
        latest = covariance(selection.snapshot.harmonics, np.maximum(anything - speech, 0)).real
        self._covariance += (1 - BACKGROUND_KEPT) * (latest - self._covariance)

    def towards(self, direction: np.ndarray) -> float:
        harmonics = real_harmonics(HIGHEST_ORDER, direction)
        return float(harmonics @ self._covariance @ harmonics)
