"""The demo's scene as a recording."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path

import soundfile

from rtdoa.audio.truth import truth_path, write_truth
from rtdoa.lab.scene import read_scene
from rtdoa.lab.simulate import render

TITLE = "demo"
STORY = "A simulated room: one talker stands front left, another walks round the right side and up some steps."


@contextmanager
def demo_recording() -> Iterator[Path]:
    """A temporary file, with its ground truth beside it."""
    with tempfile.TemporaryDirectory(prefix="rtdoa-", ignore_cleanup_errors=True) as folder:
        path = Path(folder, "demo.wav")
        _render_to(path)
        yield path


def _render_to(path: Path) -> None:
    scene = read_scene(Path(str(resources.files("rtdoa.demo")), "scene.toml"))
    audio, truth = render(scene)
    soundfile.write(path, audio, scene.sample_rate, "PCM_24")
    with truth_path(path).open("w", encoding="utf-8") as stream:
        write_truth(truth, stream)
