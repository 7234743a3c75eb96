"""The study's tables, as rows. The line array's errors are in decibels of u squared."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from rtdoa.lab.studies.line import em32
from rtdoa.lab.studies.line.errors import decibels
from rtdoa.lab.studies.line.results import ESTIMATORS, SOURCES, Results
from rtdoa.lab.studies.line.signals import CASES, CONFIGURATIONS

Rows = Iterator[dict[str, Any]]


def errors(results: Results) -> Rows:
    """Missing and muffled are means over all configurations."""
    for case in CASES:
        mse, inner = results.mse(case).mean(2), results.inner_mse(case).mean(2)
        split, bound = results.split(case), results.bound(case).mean(2)
        for (at, condition), (e, estimator) in product(_conditions(results), enumerate(ESTIMATORS)):
            yield {
                "case": case,
                **condition,
                "estimator": estimator,
                "mse_db": _level(mse[at][e]),
                "squared_bias_db": _level(split[at][e, 0]),
                "variance_db": _level(split[at][e, 1]),
                "inner_mse_db": _level(inner[at][e]),
                "bound_db": _level(bound[at]),
            }


def configurations(results: Results, case: str) -> Rows:
    mse, bound = results.mse(case), results.bound(case)
    for (at, condition), (c, faulty) in product(_conditions(results), enumerate(CONFIGURATIONS)):
        yield {
            **condition,
            "configuration": c + 1,
            "sensors": " ".join(str(sensor + 1) for sensor in faulty),
            **{f"{estimator.lower()}_db": _level(mse[at][c, e]) for e, estimator in enumerate(ESTIMATORS)},
            "bound_db": _level(bound[at][c]),
        }


def training(results: Results) -> Rows:
    for at, condition in _conditions(results):
        for fold, (last_epoch, validation) in enumerate(results.losses[at], 1):
            yield {**condition, "fold": fold, "training_rmse": last_epoch, "validation_rmse": validation}


def sphere(results: Results) -> Rows:
    """Root mean squares in degrees, over the recordings that were not missed."""
    split, bound = results.em32_split(), results.em32_bounds.mean(0)
    missed = np.isnan(results.em32_errors[..., 0])
    for (c, case), (s, snr), (m, method) in product(enumerate(CASES), enumerate(em32.SNRS), enumerate(em32.METHODS)):
        squared_bias, variance = split[c, s, m]
        yield {
            "case": case,
            "snr_db": snr,
            "method": method,
            "recordings": missed[:, c, s, m].size,
            "misses": missed[:, c, s, m].sum(),
            "rms_error_deg": _root(squared_bias + variance),
            "bias_deg": _root(squared_bias),
            "deviation_deg": _root(variance),
            "bound_deg": _root(bound[c, s, m]),
        }


def _conditions(results: Results) -> Iterator[tuple[tuple[int, int], dict[str, int]]]:
    for (n, sources), (s, snr) in product(enumerate(SOURCES), enumerate(results.size.snrs)):
        yield (n, s), {"sources": sources, "snr_db": snr}


def _level(power: float) -> str:
    return f"{decibels(power):.2f}" if power > 0 else ""


def _root(power: float) -> str:
    return f"{power**0.5:.3g}" if power > 0 else ""
