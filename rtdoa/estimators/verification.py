"""Which tracks are sources, and not echoes, noise or chance: a small recurrent network reads each track's record."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtdoa.estimators import FINDERS
from rtdoa.estimators.model import Model, sigmoid
from rtdoa.tracking import Track

CLUES = 37


@dataclass(frozen=True)
class Findings:
    """What one update says about the tracks."""

    impressions: np.ndarray  # (tracks, ...) from the examiner
    offsets: np.ndarray  # (tracks, 2) from the refiner
    precisions: np.ndarray  # (tracks, 2)
    shares: np.ndarray  # (tracks, frames, harmonic bins)
    weights: np.ndarray  # (frames, harmonic bins) of the direct-path test
    masses: np.ndarray  # its means for speech and for any sound
    proposals: dict[str, tuple[np.ndarray, float]]  # by finder
    voice: bool
    speech_only: bool


def clues(tracks: Sequence[Track], findings: Findings) -> np.ndarray:
    """(tracks, CLUES): each track's own evidence, and how it stands to the nearest source, whose echo it may be."""
    shares = findings.shares.reshape(len(tracks), -1)
    weighted = shares**2 * findings.weights.ravel()
    own, foremost = weighted.sum(1).tolist(), np.sum(weighted * (shares == shares.max(0)), 1).tolist()
    directions = np.array([track.direction for track in tracks])
    cosines = (directions @ directions.T).tolist()
    common = [
        *np.log(30 * findings.masses + 0.01) / 3,
        findings.voice,
        findings.speech_only,
        tracks[0].aperture.order / 4,
    ]
    rows = []
    for k, track in enumerate(tracks):
        precision, miss = findings.precisions[k].mean(), abs(complex(*findings.offsets[k]) - track.motion.point)
        row = [*common, math.log(own[k] + 0.02) / 3, math.log(foremost[k] + 0.02) / 3, own[k] / (max(own) + 0.02)]
        row += [math.log(precision + 1) / 4, math.log1p(miss**2 * precision), 5 * min(miss, 0.5)]
        row += [math.log(30 * track.motion.spread), 2 * abs(track.motion.velocity), 1 / (1 + track.age)]
        for finder in FINDERS:
            direction, strength = findings.proposals.get(finder, (track.direction, 0))
            row += [strength, strength * _nearness(direction @ track.direction, 12)]
        others = [j for j, other in enumerate(tracks) if other.id and j != k]
        if others:
            j = max(others, key=cosines[k].__getitem__)
            level, other_level = complex(*directions[k, :2]), complex(*directions[j, :2])
            same_azimuth = (level * other_level.conjugate()).real / (abs(level * other_level) + 1e-9)
            row += [
                len(others) / 3,
                _nearness(cosines[k][j], 15),
                _nearness(cosines[k][j], 40),
                _nearness(same_azimuth, 10),
            ]
            row += [tracks[j].presence, math.log(own[j] + 0.02) / 3]
        else:
            row += [0] * 6
        rest = [other.presence for other in tracks if other is not track]
        rows.append([*row, max(rest, default=0), sum(rest) / 2, track.presence])
    impressions = findings.impressions
    return np.concatenate([np.clip(impressions[:, :2] / 4, -3, 3), impressions[:, 2:], rows], 1, dtype="f4")


def verify(model: Model, tracks: Sequence[Track], track_clues: np.ndarray) -> None:
    """Sets each track's `real`, `confidence` and `active`."""
    states = np.concatenate(
        [model.blank_state("verifier") if track.state is None else track.state for track in tracks], 1
    )
    logits, states = model.run("verifier", clues=track_clues[None], state=states)
    for k, (track, (real, near, active)) in enumerate(zip(tracks, sigmoid(logits[0]).tolist(), strict=True)):
        track.active = active > 0.5
        if track.activity > 0.05 or track.presence > 0.1 or not track.id:  # a long hold is no evidence against it
            track.state, track.real, track.confidence = states[:, k : k + 1], real, real * near


def _nearness(cosine: float, degrees: float) -> float:
    return math.exp((cosine - 1) / math.radians(degrees) ** 2)
