"""Keeps of the fitted errors only what stands out from their uncertainty, so that a good array stays as it is."""

import numpy as np

from rtdoa.lab.calibration.responses import Fit
from rtdoa.sphere.arrays import Sphere

# Patterns over the sphere: the dipoles, the quadrupoles and all finer ones. A floor, or talkers who are near, mimic the
# smooth ones from every place alike, so comparing places cannot reveal that. Hence a least doubt, in nepers or radians.
_PATTERNS = ((slice(1, 4), 0.04), (slice(4, 9), 0.015), (slice(9, None), 0.003))
CAUTION = 2.0  # times the doubt's power


def credible_errors(array: Sphere, fit: Fit) -> np.ndarray:
    """(knots, capsules). A filter that all capsules share cannot be known, so the median capsule is taken as ideal."""
    patterns = np.linalg.qr(array.sampling(2), "complete")[0]
    trends = np.linalg.qr(np.vander(fit.knots.astype(float), 2, increasing=True))[0].T
    # The least doubts were found for an em32. A near talker's wavefront curves more over a larger sphere.
    size = (array.channels / 32) ** 0.5 * max(array.radius / 0.042, 1) ** 2
    credible = np.zeros_like(fit.errors)
    for part, unit in ((np.real, 1), (np.imag, 1j)):
        kept = np.zeros(fit.errors.shape)
        for columns, least in _PATTERNS[: np.searchsorted([1, 4, 9], array.channels)]:
            errors, doubts = part(fit.errors) @ patterns[:, columns], part(fit.doubts) @ patterns[:, columns]
            # A level and a slope first, so that a frequency with little sound falls back on them.
            trend = trends.T @ _shrunk(trends @ errors, trends @ doubts, size * least * len(errors) ** 0.5)
            kept += (trend + _shrunk(errors - trend, doubts, size * least)) @ patterns[:, columns].T
        credible += unit * (kept - np.median(kept, 1, keepdims=True))
    return credible


def _shrunk(values: np.ndarray, doubts: np.ndarray, least: float) -> np.ndarray:
    """Wiener's gain on each row."""
    doubt = np.mean(doubts**2, 1, keepdims=True) + least**2
    return values * np.maximum(1 - CAUTION * doubt / (np.mean(values**2, 1, keepdims=True) + 1e-20), 0)
