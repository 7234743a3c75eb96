"""Trains a whole model, lesson by lesson."""

from collections.abc import Sequence
from pathlib import Path

from rtdoa.errors import InputError
from rtdoa.estimators.model import MANIFEST, read_manifest
from rtdoa.lab.resuming import checkpoint_folder
from rtdoa.lab.sounds import fingerprint
from rtdoa.lab.training.cnns import CnnLesson
from rtdoa.lab.training.examiner import ExaminerLesson
from rtdoa.lab.training.export import export, record
from rtdoa.lab.training.loop import ModelLesson, learn
from rtdoa.lab.training.selector import SelectorLesson
from rtdoa.lab.training.verifier import VerifierLesson

LESSONS: tuple[type[ModelLesson], ...] = (SelectorLesson, CnnLesson, ExaminerLesson, VerifierLesson)


def train(clips: list[Path], output: Path, seed: int, effort: float, only: Sequence[str] = ()) -> None:
    """Writes the networks and their manifest to `output`, going on from any checkpoints there."""
    recipe = {"seed": seed, "effort": effort, "clips": len(clips), "speech": fingerprint(clips)}
    checkpoints = checkpoint_folder(output, recipe)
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
