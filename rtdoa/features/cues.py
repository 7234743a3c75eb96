"""What the networks see of each time-frequency bin. All cues are ratios, so none depends on the recording level."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtdoa.features.aperture import Aperture, Look
from rtdoa.features.stft import FRAMES, UPDATE_S

LEVEL_CUES = 8
FIELD_CUES = LEVEL_CUES + 7
BEAM_CUES = LEVEL_CUES + 16
TINY = 1e-24  # power; far below any converter's noise, and safe to divide by in single precision
NOISE_FLOOR_S = 1.6
_NOW = slice(FRAMES, None)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One update's sound field. `modes` and `power` start with the previous update's frames."""

    aperture: Aperture
    modes: np.ndarray  # (bins, 2 * FRAMES, modes)
    power: np.ndarray  # (loadings, 2 * FRAMES, bins)
    levels: np.ndarray  # (LEVEL_CUES, FRAMES, bins)
    harmonics: np.ndarray  # (25, FRAMES, harmonic bins), of unit length in each bin
    harmonic_power: np.ndarray  # (FRAMES, harmonic bins), what they were divided by
    field_cues: np.ndarray  # (FIELD_CUES, FRAMES, harmonic bins), the same under any rotation


class Analyser:
    """Turns each update's capsule spectra into a snapshot, against what came before."""

    def __init__(self, frequencies: np.ndarray) -> None:
        self._pitch = np.log(frequencies / 2000).astype("f4")
        self._recent = np.full((round(NOISE_FLOOR_S / UPDATE_S), len(frequencies)), np.inf, "f4")
        self._count = 0
        self._earlier: np.ndarray | None = None  # the last update's spectra
        self._last: Snapshot | None = None
        self._averages = np.full((2, 1, len(frequencies)), TINY, "f4")
        self._peak = TINY

    def analyse(self, spectra: np.ndarray, aperture: Aperture) -> Snapshot:
        modes, harmonics = aperture.transform(spectra)
        if self._last is not None and self._last.aperture is aperture:
            earlier_modes, earlier_power = self._last.modes[:, _NOW], self._last.power[:, _NOW]
        else:
            earlier_modes = aperture.transform(0 * spectra if self._earlier is None else self._earlier)[0]
            earlier_power = aperture.power(earlier_modes) + TINY
        power = np.concatenate([earlier_power, aperture.power(modes) + TINY], 1)
        levels = self._levels(power)
        harmonic_power = np.sum(harmonics.real**2 + harmonics.imag**2, 0) + TINY
        harmonics *= harmonic_power**-0.5
        known = self._last is not None and self._last.aperture is aperture
        earlier_harmonics = self._last.harmonics if self._last and known else 0 * harmonics
        cues = _field_cues(harmonics, earlier_harmonics, levels, aperture)
        modes = np.concatenate([earlier_modes, modes], 1)
        self._earlier, self._last = spectra, Snapshot(aperture, modes, power, levels, harmonics, harmonic_power, cues)
        return self._last

    def _levels(self, power: np.ndarray) -> np.ndarray:
        """Each bin's level against the frames before it, two running means, the noise floor and the recent peak."""
        mean = power[0, _NOW].mean(0)
        self._recent[self._count % len(self._recent)] = mean
        self._count += 1
        self._peak = max(float(mean.mean()), 0.97 * self._peak)
        against = np.empty((LEVEL_CUES, *power[0, _NOW].shape), "f4")
        against[0], against[1] = power[0, FRAMES - 1 : -1], power[0, FRAMES - 2 : -2]
        against[2:4], against[4], against[5] = self._averages, self._recent.min(0), self._peak
        against[6:] = power[1, _NOW]
        self._averages += np.maximum([[[0.5]], [[0.1]]], 1 / self._count, dtype="f4") * (mean - self._averages)
        levels = _compressed(np.log(power[0, _NOW] / against))
        levels[7] = self._pitch
        return levels


def _compressed(log_ratio: np.ndarray) -> np.ndarray:
    """Near-linear over the few nepers that matter, and bounded for an onset out of digital silence."""
    return 2 * np.tanh(log_ratio / 5)


def _field_cues(harmonics: np.ndarray, earlier: np.ndarray, levels: np.ndarray, aperture: Aperture) -> np.ndarray:
    """Signs of a single plane wave: its harmonics are real up to a common phase, and alike in neighbouring bins."""

    def overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.abs((a * b).sum(0))

    cues = np.zeros((FIELD_CUES, *harmonics.shape[1:]), "f4")
    cues[:LEVEL_CUES] = levels[..., aperture.harmonic_bins]
    realness, one_frame, two_frames, bin_above, bin_below, omni, diffuse = cues[LEVEL_CUES:]
    conjugate = np.concatenate([earlier[:, -2:], harmonics], 1).conj()
    realness[:] = overlap(harmonics, harmonics)
    one_frame[:], two_frames[:] = overlap(harmonics, conjugate[:, 1:-1]), overlap(harmonics, conjugate[:, :-2])
    bin_above[:, :-2] = bin_below[:, 2:] = overlap(harmonics[..., 2:], conjugate[:, 2:, :-2])  # adjacent bins overlap
    omni[:], diffuse[:] = np.abs(harmonics[0]), np.sqrt(aperture.diffuse_share)
    cues[LEVEL_CUES:] = 4 * cues[LEVEL_CUES:] - 2
    return cues


def steer(snapshot: Snapshot, looks: Sequence[Look]) -> np.ndarray:
    """(looks, loadings, 3, 2 * FRAMES, bins): each look's beams and slopes."""
    beams = np.empty((len(looks), len(snapshot.power), 3, *snapshot.power.shape[1:]), "c8")
    for out, look in zip(beams, looks, strict=True):
        out[:] = (snapshot.modes @ look.weights).T.reshape(out.shape)
    return beams


def beam_cues(
    beams: np.ndarray, power: np.ndarray, levels: np.ndarray, sharpness: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cues (rows, BEAM_CUES, FRAMES, bins), and products (rows, loadings, 5, FRAMES, bins), for rows of `steer`.

    The products are the beam's power, then the real and the imaginary parts of each slope times the beam's conjugate,
    all over the bin's power. For a lone plane wave, a real part over the first is its offset times the sharpness.
    """
    rows, loadings = beams.shape[:2]
    beam, slopes, scale = beams[:, :, 0], beams[:, :, 1:, _NOW], 1 / power[..., _NOW, :]
    heard = beam.real**2 + beam.imag**2
    products = np.empty((rows, loadings, 5, *scale.shape[-2:]), "f4")
    cross = slopes * (beam[:, :, _NOW].conj() * scale)[:, :, None]
    share = np.multiply(heard[:, :, _NOW], scale, out=products[:, :, 0])
    products[:, :, 1:3], products[:, :, 3:] = cross.real, cross.imag

    cues = np.empty((rows, BEAM_CUES, *scale.shape[-2:]), "f4")
    cues[:, :LEVEL_CUES] = levels
    own = cues[:, LEVEL_CUES:].reshape(rows, -1, loadings, *scale.shape[-2:])
    heard += 0.003 * power  # a beam's nulls say nothing
    level = np.log(heard)
    longer_ago = heard[:, :, :FRAMES] + heard[:, :, 1 : FRAMES + 1] + heard[:, :, 2 : FRAMES + 2]
    own[:, 0], own[:, 1] = level[:, :, FRAMES - 1 : -1], level[:, :, FRAMES - 2 : -2]
    own[:, 2], own[:, 3] = np.log(longer_ago / 3), np.log(0.1 / scale)
    own[:, :4] = _compressed(level[:, None, :, _NOW] - own[:, :4])
    squares = products[:, :, 1:] ** 2
    own[:, 4] = 3 * share
    own[:, 5] = 3 * np.sqrt((squares[:, :, 0] + squares[:, :, 1]) / (share + 1e-3))
    own[:, 6] = 3 * np.sqrt((squares[:, :, 2] + squares[:, :, 3]) / (share + 1e-3))
    own[:, 7] = np.log(sharpness[..., :1, :] * sharpness[..., 1:, :]) / 2
    return cues, products
