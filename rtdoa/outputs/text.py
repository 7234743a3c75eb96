"""Frames and summaries as lines of text."""

import json
from collections.abc import Sequence
from typing import Any, Protocol, TextIO

from rtdoa.results import Frame, Source, StillSource


class Writer(Protocol):
    """Writes results to a stream. `file` names the recording or the device."""

    def __init__(self, stream: TextIO) -> None: ...

    def frame(self, file: str, frame: Frame) -> None: ...

    def summary(self, file: str, sources: Sequence[StillSource]) -> None: ...


def rounded_angles(source: Source | StillSource, digits: int) -> tuple[float, float]:
    """Azimuth and elevation, rounded without leaving (-180, 180] and without a negative zero."""
    azimuth = round(source.azimuth, digits)
    return (180.0 if azimuth == -180 else azimuth + 0.0), round(source.elevation, digits) + 0.0


def _fields(source: Source | StillSource) -> dict[str, Any]:
    azimuth, elevation = rounded_angles(source, 2)
    return {"id": source.id, "azimuth": azimuth, "elevation": elevation, "confidence": round(source.confidence, 3)}


class JsonLines:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def frame(self, file: str, frame: Frame) -> None:
        sources = [_fields(source) | {"active": source.active} for source in frame.sources]
        line = {"file": file, "time": round(frame.time, 6), "speech": frame.speech, "sources": sources}
        if frame.faults:
            line["faults"] = [{"channel": fault.channel, "kind": fault.kind} for fault in frame.faults]
        if frame.notices:
            line["notices"] = frame.notices
        self._stream.write(json.dumps(line) + "\n")

    def summary(self, file: str, sources: Sequence[StillSource]) -> None:
        listed = [_fields(source) | {"active_s": round(source.active_s, 2)} for source in sources]
        self._stream.write(json.dumps({"file": file, "sources": listed}) + "\n")


class Table:
    """For reading: one row per source and update, under each file's name. Updates with no source have no row."""

    _COLUMNS = f"{'id':>4}{'azimuth':>9}{'elevation':>11}{'confidence':>12}"

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._file: str | None = None

    def frame(self, file: str, frame: Frame) -> None:
        if file != self._file:
            self._heading(file, f"{'time':>9}{self._COLUMNS}  active")
        for source in frame.sources:
            self._stream.write(f"{frame.time:9.2f}{self._row(source)}  {'yes' if source.active else 'no'}\n")

    def summary(self, file: str, sources: Sequence[StillSource]) -> None:
        self._heading(file, f"{self._COLUMNS}{'active_s':>10}" if sources else "  no source found")
        for source in sources:
            self._stream.write(f"{self._row(source)}{source.active_s:10.1f}\n")

    def _heading(self, file: str, columns: str) -> None:
        gap = "" if self._file is None else "\n"
        self._stream.write(f"{gap}{file}\n{columns}\n")
        self._file = file

    @staticmethod
    def _row(source: Source | StillSource) -> str:
        azimuth, elevation = rounded_angles(source, 1)
        return f"{source.id:4}{azimuth:9.1f}{elevation:11.1f}{source.confidence:12.2f}"


WRITERS: dict[str, type[Writer]] = {"table": Table, "jsonl": JsonLines}
