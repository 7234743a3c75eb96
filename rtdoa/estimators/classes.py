"""The CNNs' classes: three segments of azimuth, each a 13 x 13 grid of 10 degree steps and a "not mine" class."""

import numpy as np

from rtdoa.sphere.directions import from_azimuth_elevation

SEGMENTS = 3
STEP = 10
HIGHEST_ELEVATION = 60

_WIDTH = 360 // SEGMENTS
_ELEVATIONS = np.arange(-HIGHEST_ELEVATION, HIGHEST_ELEVATION + 1, STEP)
_WITHIN = np.repeat(np.arange(0, _WIDTH + 1, STEP), len(_ELEVATIONS))

# (segments, 169, 3)
CLASS_DIRECTIONS = from_azimuth_elevation(
    _WIDTH * np.arange(SEGMENTS)[:, None] + _WITHIN, np.resize(_ELEVATIONS, len(_WITHIN))
)
# (468, 3), for the paper's regular strategy: one network for all directions.
REGULAR_DIRECTIONS = CLASS_DIRECTIONS[:, _WITHIN < _WIDTH].reshape(-1, 3)
# Neighbouring segments both have their boundary's classes, so each counts half.
CLASS_SHARES = np.tile(np.where(_WITHIN % _WIDTH, 1, 0.5), (SEGMENTS, 1))
