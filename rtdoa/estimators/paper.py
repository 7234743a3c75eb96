"""The spherical-array paper's estimators as it describes them: the best class of a network, and the exact DPD test."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rtdoa.estimators.classes import CLASS_DIRECTIONS, REGULAR_DIRECTIONS
from rtdoa.estimators.model import Model
from rtdoa.features import paper

DPD_WINDOW = (2, 15)  # frames and bins
DPD_PASSING = 0.05  # share of the windows


def feature_of(network: str) -> str:
    return network.removesuffix("-s")


def is_segmented(network: str) -> bool:
    return network.endswith("-s")


def best_class(model: Model, network: str, total: np.ndarray) -> tuple[np.ndarray, float]:
    """The direction and the posterior of the likeliest class, from a `plain_sum`.

    A segment that answers "not mine" is out, unless all do.
    """
    log_posteriors = model.run(network, images=paper.image(feature_of(network), total)[None])[0][0]
    directions = REGULAR_DIRECTIONS
    if is_segmented(network):
        disowned = log_posteriors.argmax(1) == log_posteriors.shape[1] - 1
        out = disowned & ~disowned.all()
        directions, log_posteriors = CLASS_DIRECTIONS[~out], log_posteriors[~out, :-1]
    return directions.reshape(-1, 3)[log_posteriors.argmax()], float(np.exp(log_posteriors.max()))


def dominance(harmonics: np.ndarray) -> np.ndarray:
    """The largest eigenvalue over the second, of each window's covariance, for harmonics (25, frames, bins)."""
    ratios = []
    for row in sliding_window_view(harmonics, DPD_WINDOW, (1, 2)).transpose(1, 2, 0, 3, 4):
        vectors = row.reshape(*row.shape[:2], -1)
        values = np.linalg.eigvalsh(vectors @ vectors.mT.conj())
        ratios.append(values[:, -1] / (np.abs(values[:, -2]) + 1e-30))
    return np.array(ratios)


def dpd_weights(harmonics: np.ndarray) -> np.ndarray:
    """(frames, bins): in how many of the windows that pass the direct-path dominance test each bin lies."""
    ratios = dominance(harmonics)
    passing = ratios >= np.quantile(ratios, 1 - DPD_PASSING)
    padded = np.pad(passing, [(size - 1, size - 1) for size in DPD_WINDOW])
    return sliding_window_view(padded, DPD_WINDOW).sum((2, 3), "f4")
