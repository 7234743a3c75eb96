"""Conventional beamforming and MUSIC. Both take the array for perfect, and are told the number of sources."""

import numpy as np

from rtdoa.lab.studies.line.signals import manifold, wrap

GRID_POINTS = 512
_GRID = np.linspace(-1, 1, GRID_POINTS, endpoint=False)
_STEERING = manifold(_GRID)
_OUTER_PRODUCTS = np.einsum("ig,jg->gij", _STEERING, _STEERING.conj()).reshape(GRID_POINTS, -1).astype("c8", order="C")


def beamformer(data: np.ndarray, sources: int) -> np.ndarray:
    """Directions (samples, sources) from snapshots (samples, sensors, snapshots)."""
    return _peaks(_steered(data @ data.conj().mT), sources)


def music(data: np.ndarray, sources: int) -> np.ndarray:
    """The steering vectors are equally long, so those farthest from the noise subspace are nearest to the signal's."""
    signal = np.linalg.eigh(data @ data.conj().mT).eigenvectors[..., -sources:]
    return _peaks(_steered(signal @ signal.conj().mT), sources)


def _steered(matrices: np.ndarray) -> np.ndarray:
    """(samples, grid): v^H A v of Hermitian matrices, as one real product."""
    return matrices.astype("c8").reshape(len(matrices), -1).view("f4") @ _OUTER_PRODUCTS.view("f4").T


def _peaks(spectra: np.ndarray, count: int) -> np.ndarray:
    """The highest local maxima, each moved off the grid to the top of a parabola. A lone one is given again."""
    left, right = np.roll(spectra, 1, 1), np.roll(spectra, -1, 1)
    heights = np.where((spectra > left) & (spectra >= right), spectra, -np.inf)
    rows, highest = np.arange(len(spectra)), spectra.argmax(1)
    found = []
    for _ in range(count):
        at = heights.argmax(1)
        at = np.where(np.isfinite(heights[rows, at]), at, highest)
        heights[rows, at] = -np.inf
        rise, fall = spectra[rows, at] - left[rows, at], spectra[rows, at] - right[rows, at]
        found.append(_GRID[at] + (rise - fall) / np.maximum(rise + fall, 1e-30) / GRID_POINTS)
    return wrap(np.stack(found, 1))
