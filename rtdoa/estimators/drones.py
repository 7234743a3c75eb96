"""Marks tracks whose spectrum stands still. A hum that has just been switched on starts just as a vowel does."""

from collections.abc import Sequence

import numpy as np

from rtdoa.estimators.selection import Selection
from rtdoa.features.stft import FRAMES, UPDATE_S
from rtdoa.tracking import Track

APART = 5  # updates; 0.2 s holds whole periods of both mains frequencies
STEADY = 0.17  # mean change of the track's bins in nepers of power, about 0.7 dB
TRUSTED_S = 0.9  # an older source may hold a note


def mark_drones(recent: Sequence[Selection], tracks: Sequence[Track]) -> None:
    due = [track for track in tracks if track.presence > 0.3 and (not track.id or track.age * UPDATE_S < TRUSTED_S)]
    if not due or len(recent) <= APART:
        return
    now, then = _power(recent[-1]), _power(recent[-1 - APART])
    weights = np.mean(recent[-1].shares([track.direction for track in due]) ** 2, 1) * now**0.25
    for track, change in zip(due, weights @ np.abs(np.log(now / then)) / (weights.sum(1) + 1e-30), strict=True):
        track.steadiness += 0.4 * (bool(change < STEADY) - track.steadiness)


def _power(selection: Selection) -> np.ndarray:
    return selection.snapshot.power[0, FRAMES:, selection.snapshot.aperture.harmonic_bins].mean(0)
