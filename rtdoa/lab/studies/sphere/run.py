"""The study from start to end."""

import zlib
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from rtdoa.errors import InputError
from rtdoa.lab.resuming import Arrays, checkpoint_folder, stored_steps
from rtdoa.lab.sounds import fingerprint
from rtdoa.lab.studies.sphere import figures, tables, trials
from rtdoa.lab.training.paper import Budget, train
from rtdoa.settings import PAPER_NETWORKS

CLIPS_PER_STEP, TIMED_CLIPS = 35, 21


def run(
    speech: tuple[Sequence[Path], Sequence[Path]],
    locata: Path | None,
    output: Path,
    budget: Budget,
    tests: int,
    seed: int,
    jobs: int,
) -> None:
    """`speech` is the clips to train on and those to test on. A finished run takes other tests, or `locata`, later."""
    training, testing = speech
    if shared := {path.resolve() for path in training} & {path.resolve() for path in testing}:
        raise InputError(f"{min(shared)} is both training and test speech. Give folders of different speakers.")
    recordings = trials.first_task(locata) if locata else []
    training_digest, test_digest = fingerprint(training), fingerprint(testing)
    recipe = {"study": "sphere", "seed": seed, "speech": training_digest, **asdict(budget)}
    checkpoints, networks = checkpoint_folder(output, recipe), output / "networks"
    train(training, training_digest, networks, PAPER_NETWORKS, seed, budget, jobs)

    spans = [range(tests)[start:][:CLIPS_PER_STEP] for start in range(0, tests, CLIPS_PER_STEP)]
    steps = {checkpoints / f"tests-{test_digest}-{span.start}-{span.stop}.npz": span for span in spans}
    results = _joined(stored_steps(partial(trials.simulated, testing, networks, seed), steps, jobs, "test clips"))
    timed = min(TIMED_CLIPS, tests // 4)
    timing = {checkpoints / f"time-{timed}.npz": timed}
    seconds = stored_steps(partial(trials.timed, testing, networks, seed), timing, 1, "timing")[0]["seconds"]
    errors = tables.errors_of(results)
    tables.save_simulated(output, errors, seconds)
    figures.save_all(output, errors, seconds)
    if recordings:
        named = {checkpoints / f"locata-{zlib.crc32(bytes(path.resolve())):08x}.npz": path for path in recordings}
        heard = stored_steps(partial(trials.recorded, networks), named, jobs, "LOCATA")
        tables.save_recorded(output, tables.errors_of(_joined(heard)))


def _joined(steps: list[Arrays]) -> Arrays:
    return {key: np.concatenate([step[key] for step in steps]) for key in steps[0]}
