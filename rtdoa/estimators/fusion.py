"""Joins the estimators for each update: the finders propose, steered beams measure, and the verifier decides."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from rtdoa.estimators import FINDERS, Method
from rtdoa.estimators.examination import examine, refine
from rtdoa.estimators.model import Model, sigmoid
from rtdoa.estimators.selection import DirectPath, Selection, owned, unexplained
from rtdoa.estimators.verification import Findings, clues, verify
from rtdoa.features.aperture import HARMONICS
from rtdoa.features.cues import Snapshot
from rtdoa.sphere.directions import unit
from rtdoa.tracking import SAME_PLACE, Track, Tracker

WORTH_A_SEARCH = 0.012  # mean weight of an update's unexplained bins
RESIDUE_KEPT, COVARIANCE_KEPT = 0.5, 0.8  # per update
# A measurement's errors last for a syllable or so, and so do not average out as independent ones would.
INDEPENDENCE = 0.6
FINDER_SPREAD = math.radians(7)
FINDER_REACH = math.cos(math.radians(30))


class Fusion:
    def __init__(
        self,
        model: Model,
        method: Method,
        speech_only: bool,
        tracker: Tracker,
        judge: Callable[[Model, Sequence[Track], np.ndarray], None] = verify,
    ) -> None:
        self._model, self._method, self._speech_only = model, method, speech_only
        self._tracker, self._judge = tracker, judge
        self._direct_path = DirectPath(model)
        self._residue = np.zeros((HARMONICS, HARMONICS), "c8")

    def update(self, snapshot: Snapshot, voice: bool, time: float) -> Selection:
        """Brings the tracks up to date, for `Tracker.review`. They must have been advanced to `time`."""
        both = self._direct_path.weights(snapshot)
        selection = Selection(snapshot, both[0 if self._speech_only else 1], both.mean((1, 2)))
        proposals = self._propose(selection)
        for direction in _distinct([direction for direction, _ in proposals.values()]):
            if self._tracker.is_free(direction):
                self._tracker.admit(Track(snapshot.aperture, snapshot.aperture.look(direction), time, direction))
        tracks = self._tracker.tracks
        if not tracks:
            return selection

        looks = [track.look for track in tracks]
        sums, impressions = examine(self._model, snapshot, looks)
        offsets, precisions = refine(self._model, sums, looks)
        for track, presence in zip(tracks, sigmoid(impressions[:, int(self._speech_only)]).tolist(), strict=True):
            track.presence = presence
        shares = _shares(snapshot, tracks)
        findings = Findings(
            impressions,
            offsets,
            precisions,
            shares,
            selection.weights,
            selection.masses,
            proposals,
            voice,
            self._speech_only,
        )
        track_clues = clues(tracks, findings)
        for k, track in enumerate(tracks):
            trust = _trust(track, tracks)
            if self._method.refined:
                along, across = (INDEPENDENCE * trust * precisions[k]).tolist()
                track.observe(complex(*offsets[k]), (along, across))
            else:
                rivals = [j for j, other in enumerate(tracks) if other.id and j != k]
                self._measure(
                    track, selection.covariance(self._method.selected, owned(shares[k], shares[rivals])), trust
                )
        self._judge(self._model, tracks, track_clues)
        return selection

    def _propose(self, selection: Selection) -> dict[str, tuple[np.ndarray, float]]:
        """Where each finder places the direct sound that no source accounts for."""
        free = unexplained(_shares(selection.snapshot, self._tracker.sources))
        self._residue *= RESIDUE_KEPT
        if np.mean(selection.weights * free) < WORTH_A_SEARCH:
            return {}
        self._residue += selection.covariance(self._method.selected, free)
        return {name: FINDERS[name](self._model, self._residue) for name in self._method.finders}

    def _measure(self, track: Track, covariance: np.ndarray, trust: float) -> None:
        track.covariance = COVARIANCE_KEPT * track.covariance + track.presence * covariance
        if track.presence > 0.2:
            direction = unit(
                np.sum([FINDERS[name](self._model, track.covariance)[0] for name in self._method.finders], 0)
            )
            if direction @ track.direction > FINDER_REACH:
                track.observe(track.on_plane(direction), (trust / FINDER_SPREAD**2,) * 2)


def _shares(snapshot: Snapshot, tracks: Sequence[Track]) -> np.ndarray:
    return snapshot.aperture.shares(snapshot.harmonics, np.reshape([track.direction for track in tracks], (-1, 3)))


def _distinct(directions: list[np.ndarray]) -> list[np.ndarray]:
    agreed = len(directions) == 2 and directions[0] @ directions[1] > SAME_PLACE
    return [unit(directions[0] + directions[1])] if agreed else directions


def _trust(track: Track, tracks: Sequence[Track]) -> float:
    """Sources that pass each other coast, as their sound cannot be told apart."""
    passing = track.id and any(o.id and o is not track and o.direction @ track.direction > SAME_PLACE for o in tracks)
    return math.sqrt(track.presence) * (0.02 if passing else 1)
