"""The one pipeline: blocks in, frames out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rtdoa.errors import InputError
from rtdoa.features.stft import Stft
from rtdoa.geometry import load_array
from rtdoa.results import Frame, Source, StillSource
from rtdoa.settings import parse_channels
from rtdoa.sphere.directions import angle_between, fibonacci_grid, to_azimuth_elevation
from rtdoa.sphere.harmonics import orders, real_harmonics


@dataclass(frozen=True)
class Evidence:
    directions: np.ndarray
    power: np.ndarray
    cnn: np.ndarray
    music: np.ndarray


class Localizer:
    """MUSIC on onset-weighted harmonics, for one source at a time."""

    def __init__(
        self, array: str | Path | None = None, sample_rate: float = 48000, *, inputs: int | None = None, **settings: Any
    ) -> None:
        model = load_array(array or "em32")
        listed = settings.get("channels")
        self.capsule_inputs = parse_channels(listed) if listed else tuple(range(1, model.channels + 1))
        if inputs is not None and (inputs < max(self.capsule_inputs) or (not listed and inputs != model.channels)):
            raise InputError(f"There are {inputs} channels, but {model.name} has {model.channels}. Set --array.")
        self._rate, self._stft = sample_rate, Stft(sample_rate, model.channels, (500, 5000))
        strength = model.strength(4, self._stft.frequencies)[:, orders(4)].T[:, None] / (4 * np.pi)
        self._equaliser = strength.conj() / (np.abs(strength) ** 2 + 0.003)
        self._encoder = np.linalg.pinv(model.sampling(4))
        self._grid = fibonacci_grid(2000)
        self._harmonics = real_harmonics(4, self._grid)
        self._past, self._recent, self._total = 1e9, np.zeros((25, 25)), np.zeros((25, 25))
        self._offset, self._taken, self._heard, self._id, self._direction = 0.0, 0, -99.0, 0, self._grid[0]

    def process(self, block: np.ndarray, start_time: float | None = None) -> list[Frame]:
        if start_time is not None:
            self._offset = start_time - self._taken / self._rate
        self._taken += len(block)
        frames = []
        for update in self._stft.push(block[:, np.array(self.capsule_inputs) - 1]):
            field = np.tensordot(self._encoder, update.spectra, 1) * self._equaliser
            power = np.sum(np.abs(field) ** 2, 0) + 1e-30
            weights = np.clip(1 - 2 * self._past / power, 0, 1) / power
            self._past = power.mean(0)
            covariance = ((field * weights).reshape(25, -1) @ field.reshape(25, -1).conj().T).real
            self._recent, self._total = 0.7 * self._recent + covariance, self._total + covariance
            time, active = self._offset + update.end / self._rate, bool(np.trace(covariance) > 15)
            if active:
                peak = self._peak(self._recent)
                self._id += bool(time - self._heard > 2 or angle_between(peak, self._direction) > 25)
                self._heard, self._direction = time, peak
            source = Source(self._id, *map(float, to_azimuth_elevation(self._direction)), 0.5, active)
            frames.append(Frame(time, active, (source,) if time - self._heard <= 2 else ()))
        return frames

    def summary(self) -> list[StillSource]:
        azimuth, elevation = map(float, to_azimuth_elevation(self._peak(self._total)))
        return [StillSource(1, azimuth, elevation, 0.5, 0)] if self._id else []

    def evidence(self) -> Evidence:
        power = np.sum(self._harmonics @ self._recent * self._harmonics, 1)
        return Evidence(self._grid, (power / (power.max() + 1)) ** 2, self._grid[:0], self._direction[None])

    def _peak(self, covariance: np.ndarray) -> np.ndarray:
        return self._grid[np.abs(self._harmonics @ np.linalg.eigh(covariance)[1][:, -1]).argmax()]
