"""The whole sphere on a disc: straight up in the middle, the horizon half-way out, straight down on the rim."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from rtdoa.sphere.directions import from_azimuth_elevation

HEAT_PIXELS = 144
_NEIGHBOURS = 7


def to_disc(azimuth: ArrayLike, elevation: ArrayLike) -> np.ndarray:
    """(..., 2) places on the unit disc, with x to the right and y down as on a screen: front is up and left is left."""
    radius, turn = (90 - np.asarray(elevation)) / 180, np.radians(azimuth)
    return np.stack([-radius * np.sin(turn), -radius * np.cos(turn)], -1)


def from_disc(x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Azimuth and elevation. Places beyond the rim count as on it."""
    return np.degrees(np.arctan2(np.negative(x), np.negative(y))), 90 - 180 * np.minimum(np.hypot(x, y), 1)


class DiscSampler:
    """Turns values on a grid of directions into a square image of the disc."""

    def __init__(self, directions: np.ndarray) -> None:
        self.directions = directions
        centres = (np.arange(HEAT_PIXELS) + 0.5) / HEAT_PIXELS * 2 - 1
        pixels = from_azimuth_elevation(*from_disc(*np.meshgrid(centres, centres))).reshape(-1, 3)
        distances, nearest = KDTree(directions).query(pixels, _NEIGHBOURS + 1)
        # Weights that fall to nothing at the first neighbour left out make a picture without seams.
        weights = (1 - (distances[:, :-1] / distances[:, -1:]) ** 2) ** 2 + 1e-9
        weights /= weights.sum(1, keepdims=True)
        starts = np.arange(len(pixels) + 1) * _NEIGHBOURS
        self._matrix = csr_array((weights.ravel(), nearest[:, :-1].ravel(), starts), (len(pixels), len(directions)))

    def image(self, values: np.ndarray) -> np.ndarray:
        """(rows from the top, columns from the left)."""
        return (self._matrix @ values).reshape(HEAT_PIXELS, HEAT_PIXELS)
