"""The line array's snapshots, healthy or faulty. A direction is a cosine u, which wraps with period 2."""

from itertools import combinations

import numpy as np

SENSORS, SNAPSHOTS = 10, 20
POSITIONS = np.arange(SENSORS, dtype=float)  # in half wavelengths
DIRECTIONS = np.linspace(-0.99, 0.99, 100)  # the middles of 100 equal bins
BEAMWIDTH = 0.886 * 2 / SENSORS  # between the half-power points
PERTURBATION_VARIANCE = 0.4  # in half wavelengths squared
CONFIGURATIONS = tuple(combinations(range(SENSORS), 4))  # the faulty sensors
FAULT_GAINS = {"missing": 0.0, "muffled": 0.1}
CASES = ("perfect", "perturbed", *FAULT_GAINS)


def wrap(u: np.ndarray) -> np.ndarray:
    return (u + 1) % 2 - 1


def manifold(u: np.ndarray, positions: np.ndarray = POSITIONS) -> np.ndarray:
    """(..., sensors, sources) for directions (..., sources) and positions (..., sensors)."""
    return np.exp(1j * np.pi * positions[..., None] * u[..., None, :])


def snapshots(u: np.ndarray, snr: float, rng: np.random.Generator, perturbed: bool = False) -> np.ndarray:
    """(samples, sensors, snapshots) for directions (samples, sources). Each source is `snr` dB over the noise."""
    shifts = rng.normal(0, PERTURBATION_VARIANCE**0.5, (len(u), SENSORS)) if perturbed else 0
    amplitudes = 10 ** (snr / 20) * _gaussian((*u.shape, SNAPSHOTS), rng)
    return manifold(u, POSITIONS + shifts).astype("c8") @ amplitudes + _gaussian((len(u), SENSORS, SNAPSHOTS), rng)


def sensor_gains(case: str, faulty: tuple[int, ...]) -> np.ndarray:
    return np.where(np.isin(range(SENSORS), faulty), FAULT_GAINS[case], 1).astype("f4")


def training_directions(samples: int, sources: int, rng: np.random.Generator) -> np.ndarray:
    """(samples, sources) in rising order. One source visits all directions equally often; two are drawn freely."""
    if sources == 1:
        return rng.permutation(np.resize(DIRECTIONS, samples))[:, None]
    return np.sort(rng.choice(DIRECTIONS, (samples, sources)), axis=1)


def trial_directions(sources: int) -> np.ndarray:
    """(directions, sources): the first source on the grid, and the second a beamwidth further."""
    return wrap(DIRECTIONS[:, None] + BEAMWIDTH * np.arange(sources))


def _gaussian(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Circular, of unit variance."""
    return rng.standard_normal((*shape, 2), "f4").view("c8")[..., 0] * 0.5**0.5
