"""Localizing a recording as fast as it can be read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rtdoa.audio.files import Recording
from rtdoa.audio.sidecar import captured_blocks, recorded_settings
from rtdoa.errors import InputError
from rtdoa.localizer import Localizer
from rtdoa.results import Frame


def localizer_for(recording: Recording, **settings: Any) -> Localizer:
    settings = recorded_settings(recording.path) | settings
    try:
        return Localizer(sample_rate=recording.sample_rate, inputs=recording.channels, **settings)
    except InputError as error:
        raise InputError(f"{recording.path}: {error}") from error


def replay(recording: Recording, localizer: Localizer) -> Iterator[Frame]:
    for block, start_time in captured_blocks(recording):
        yield from localizer.process(block, start_time)


def locate(path: str | Path, **settings: Any) -> list[Frame]:
    """Every frame of a recording. The settings are the keywords of `Localizer`."""
    recording = Recording(path)
    return list(replay(recording, localizer_for(recording, **settings)))
