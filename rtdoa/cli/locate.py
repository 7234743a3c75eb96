import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import click

from rtdoa.cli.options import PATH, localizer_options, warn
from rtdoa.outputs.files import whole_file
from rtdoa.outputs.text import WRITERS


@click.command()
@click.argument("paths", nargs=-1, required=True, type=PATH)
@click.option("--summary", is_flag=True, help="One result per file, for sources that do not move.")
@click.option("--format", "format_name", type=click.Choice(list(WRITERS), case_sensitive=False), default="table")
@click.option("--output", type=PATH, help="Write to this file, not to standard output.")
@localizer_options
def locate(
    paths: tuple[Path, ...], summary: bool, format_name: str, output: Path | None, settings: dict[str, Any]
) -> None:
    """Find the sources in recordings."""
    from rtdoa.audio.files import Recording
    from rtdoa.offline import localizer_for, replay

    with _stream(output, paths) as stream:
        writer = WRITERS[format_name](stream)
        for path in paths:
            recording = Recording(path)
            localizer = localizer_for(recording, **settings)
            for frame in replay(recording, localizer):
                for notice in frame.notices:
                    warn(f"{path}: {notice}")
                if not summary:
                    writer.frame(str(path), frame)
            if summary:
                writer.summary(str(path), localizer.summary())


@contextmanager
def _stream(output: Path | None, inputs: tuple[Path, ...]) -> Iterator[TextIO]:
    if output is None:
        yield sys.stdout
        return
    with whole_file(output, inputs) as partial, partial.open("w", encoding="utf-8") as stream:
        yield stream
