"""Trains a whole model, lesson by lesson."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch

from rtdoa.errors import InputError
from rtdoa.estimators.model import MANIFEST, read_manifest
from rtdoa.lab.sounds import clips_in
from rtdoa.lab.training.cnns import CnnLesson
from rtdoa.lab.training.examiner import ExaminerLesson
from rtdoa.lab.training.export import export, record
from rtdoa.lab.training.loop import Lesson, learn
from rtdoa.lab.training.selector import SelectorLesson
from rtdoa.lab.training.verifier import VerifierLesson

LESSONS: tuple[type[Lesson], ...] = (SelectorLesson, CnnLesson, ExaminerLesson, VerifierLesson)


def train(speech: Path, output: Path, seed: int, effort: float, only: Sequence[str] = ()) -> None:
    """Writes the networks and their manifest to `output`, going on from any checkpoints there."""
    clips = clips_in(speech)
    recipe = {"seed": seed, "effort": effort, "clips": len(clips)}
    checkpoints = _checkpoint_folder(output, recipe)
    torch.set_num_threads(1)  # the networks are small, and one thread gives the same sums on every run
    torch.set_flush_denormal(True)
    for kind in LESSONS:
        if only and kind.name not in only:
            continue
        trained = read_manifest(output)["training"] if (output / MANIFEST).exists() else {}
        if missing := [name for name in kind.needs if name not in trained]:
            raise InputError(f"Training the {kind.name} needs the {' and the '.join(missing)}. Leave out --only.")
        lesson = kind(clips, output)
        network, loss = learn(lesson, seed, effort, checkpoints / f"{lesson.name}.pt")
        for name, module, shapes in lesson.exports(network):
            export(module, shapes, output / f"{name}.onnx")
        record(output, lesson.name, recipe | {"loss": round(loss, 4)})


def _checkpoint_folder(output: Path, recipe: dict[str, float]) -> Path:
    folder = output / "checkpoints"
    started = folder / "recipe.json"
    if started.exists():
        if (earlier := json.loads(started.read_text(encoding="utf-8"))) != recipe:
            differences = ", ".join(f"{key} {value}" for key, value in earlier.items() if value != recipe.get(key))
            raise InputError(f"{output} was started with {differences}. Resume with that, or choose another folder.")
    elif (output / MANIFEST).exists():
        raise InputError(f"{output} holds a model already. Choose another folder.")
    else:
        folder.mkdir(parents=True, exist_ok=True)
        started.write_text(json.dumps(recipe), encoding="utf-8")
    return folder
