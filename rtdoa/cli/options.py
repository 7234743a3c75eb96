"""Options that several commands share."""

import functools
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from rtdoa import settings
from rtdoa.errors import RtdoaError

PATH = click.Path(path_type=Path)
JOBS = click.IntRange(1, 256)

_LOCALIZER_OPTIONS: dict[str, dict[str, Any]] = {
    "array": {"metavar": "NAME", "help": f"{', '.join(settings.PRESETS)} or a geometry file.  [32 channels: em32]"},
    "channels": {"metavar": "LIST", "help": "Which inputs are the capsules, in order: 3-34, or 1-12,14,13,15-32."},
    "calibration": {"type": PATH, "metavar": "FILE", "help": "A profile from `rtdoa calibrate`."},
    "method": {
        "type": click.Choice(list(dict.fromkeys(settings.METHODS + settings.PAPER_NETWORKS)), case_sensitive=False),
        "metavar": "NAME",
        "help": f"{', '.join(settings.METHODS)}, or a network of the paper's in --model.  [default: fused]",
    },
    "model": {"type": PATH, "metavar": "DIR", "help": "Networks from `rtdoa train` in place of the shipped ones."},
    "vad": {"type": click.Choice(["on", "off"], case_sensitive=False), "help": "off: any sound, not only speech."},
    "orientation": {"metavar": "YAW,PITCH,ROLL", "help": "How the array is mounted, in degrees. Hanging: 0,0,180."},
    "max_sources": {"type": int, "metavar": "N", "help": f"[default: {settings.DEFAULT_MAX_SOURCES}]"},
    "hold": {
        "type": float,
        "metavar": "S",
        "help": f"Seconds for which a silent source stays listed.  [default: {settings.DEFAULT_HOLD_S:g}]",
    },
    "band": {"metavar": "LOW-HIGH", "help": "Use only these frequencies, in hertz."},
}


def localizer_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the localizer's options, and hands those that were given to the command as one `settings` dictionary."""

    @functools.wraps(command)
    def gathered(**options: Any) -> None:
        given = {name: value for name in _LOCALIZER_OPTIONS if (value := options.pop(name)) is not None}
        command(settings=given, **options)

    decorated: Callable[..., None] = gathered
    for name, details in reversed(_LOCALIZER_OPTIONS.items()):
        decorated = click.option("--" + name.replace("_", "-"), **details)(decorated)
    return decorated


def require_torch() -> None:
    if not (find_spec("torch") and find_spec("onnx")):
        raise RtdoaError('Training needs torch and onnx. In the source folder, run: pip install ".[train]"')


def warn(message: str) -> None:
    click.echo(f"Warning: {message}", err=True)
