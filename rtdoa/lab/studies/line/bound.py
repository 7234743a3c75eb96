"""The Cramer-Rao bound for Gaussian sources of unknown covariance in white noise, on any array."""

import numpy as np

from rtdoa.lab.studies.line.signals import POSITIONS, SNAPSHOTS, manifold


def information(responses: np.ndarray, slopes: np.ndarray, snr: float, snapshots: float) -> np.ndarray:
    """Fisher information (..., angles, angles), the inverse of the paper's eq. 8. It adds up over independent bins.

    `responses` is (..., sensors, sources). `slopes` (..., sensors, angles) holds their derivatives by each angle of the
    first source, then of the next. The sources are uncorrelated, and each is `snr` dB over the noise.
    """
    power, (sensors, sources) = 10 ** (snr / 10), responses.shape[-2:]
    covariance = power * responses @ responses.conj().mT + np.eye(sensors)
    heard = power**2 * responses.conj().mT @ np.linalg.solve(covariance, responses)
    novel = slopes.conj().mT @ (slopes - responses @ np.linalg.pinv(responses) @ slopes)
    owner = np.repeat(np.arange(sources), slopes.shape[-1] // sources)
    return 2 * snapshots * (heard[..., owner[:, None], owner] * novel.mT).real


def line_bound(u: np.ndarray, snr: float, missing: tuple[int, ...] = ()) -> float:
    """The least variance of unbiased estimates of the directions `u`, averaged over them."""
    positions = np.delete(POSITIONS, list(missing))
    responses = manifold(u, positions)
    fisher = information(responses, 1j * np.pi * positions[:, None] * responses, snr, SNAPSHOTS)
    return float(np.linalg.inv(fisher).diagonal().mean())
