"""Errors of direction, and their split into bias and variance."""

from itertools import permutations

import numpy as np

from rtdoa.lab.studies.line.signals import wrap


def wrapped_errors(estimates: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(samples, sources) signed errors, each the short way round, in the pairing with the least squared error."""
    pairings = np.array([wrap(estimates[:, order] - truth) for order in permutations(range(truth.shape[1]))])
    return pairings[np.sum(pairings**2, -1).argmin(0), np.arange(len(truth))]


def bias_and_variance(errors: np.ndarray) -> np.ndarray:
    """(2, ...) squared bias and variance of errors (draws, ...), which add up to the mean squared error.

    A mean of few draws is off by chance alone. That share is taken out of the squared bias, which may so turn negative.
    """
    variance = errors.var(0, ddof=1)
    return np.stack([errors.mean(0) ** 2 - variance / len(errors), variance])


def split_without_misses(errors: np.ndarray) -> np.ndarray:
    """Squared bias and variance of errors (directions, draws, axes), where NaN is a miss. Each needs two hits."""
    hits = [draws[np.isfinite(draws[:, 0])] for draws in errors]
    splits = [bias_and_variance(draws).sum(-1) for draws in hits if len(draws) > 1]
    return np.mean(splits, 0) if splits else np.full(2, np.nan)


def decibels(power: np.ndarray | float) -> np.ndarray:
    """NaN where there is no positive power."""
    return 10 * np.log10(np.where(np.greater(power, 0), power, np.nan))
