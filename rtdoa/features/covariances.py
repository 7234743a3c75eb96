"""The three covariance matrices of the method: capsules (TFD), harmonics (SHD) and azimuth-elevation (AED)."""

from functools import cache
from math import isqrt

import numpy as np

from rtdoa.sphere.directions import fibonacci_grid, to_azimuth_elevation
from rtdoa.sphere.harmonics import real_harmonics


def covariance(spectra: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """The weighted sum of x x^H over frames and bins: TFD for capsule spectra, SHD for equalised harmonics.

    `spectra` is (channels, frames, bins) and `weights` (frames, bins).
    """
    return (spectra * weights).reshape(len(spectra), -1) @ spectra.reshape(len(spectra), -1).conj().T


def aed_covariance(shd: np.ndarray) -> np.ndarray:
    """(..., (2N+1)^2, (2N+1)^2) from SHD covariances of order N. The map is linear, so it is applied after the sum."""
    to_aed = _aed_map(isqrt(shd.shape[-1]) - 1)
    return to_aed @ shd @ to_aed.conj().T


def as_image(matrix: np.ndarray) -> np.ndarray:
    """Real parts above imaginary parts, scaled to a root mean square of 1: a network's input."""
    image = np.concatenate([matrix.real, matrix.imag], -2, dtype="f4")
    flat = image.reshape(*image.shape[:-2], 1, 1, -1)
    return image / (np.sqrt(np.vecdot(flat, flat) / flat.shape[-1]) + np.float32(1e-20))


def fourier_vectors(order: int, directions: np.ndarray) -> np.ndarray:
    """(directions, (2N+1)^2): the Kronecker product of a Fourier series in azimuth and one in colatitude."""
    azimuth, elevation = np.radians(to_azimuth_elevation(directions))
    k = np.arange(-order, order + 1)
    phases = np.multiply.outer(azimuth, -k)[:, :, None] + np.multiply.outer(np.pi / 2 - elevation, k)[:, None]
    return np.exp(1j * phases).reshape(len(directions), -1)


def fourier_to_harmonics(order: int) -> np.ndarray:
    """E, with real_harmonics = E @ fourier_vectors in every direction. The fit is exact."""
    directions = fibonacci_grid(4 * (2 * order + 1) ** 2)
    return np.linalg.lstsq(fourier_vectors(order, directions), real_harmonics(order, directions))[0].T


@cache
def _aed_map(order: int) -> np.ndarray:
    return np.linalg.pinv(fourier_to_harmonics(order).conj()).astype("c8")
