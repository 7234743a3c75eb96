"""A recording delivered at the pace of a device."""

import threading
from collections.abc import Iterator

from rtdoa.audio.files import Recording
from rtdoa.audio.sidecar import captured_blocks
from rtdoa.audio.stream import BLOCK_S, Block, Notice, Notify, now

RUN_UP_S = 1.0  # delivered at once before a later start, so that there is a result to show from the first moment


class Player:
    """A recording from `start` seconds on, as a `Stream`. Speed 0 is a pause."""

    lost_s = 0.0

    def __init__(self, recording: Recording, start: float = 0.0, speed: float = 1.0, name: str | None = None) -> None:
        self.recording = recording
        self.name = name or str(recording.path)
        self.sample_rate = recording.sample_rate
        self.inputs = recording.channels
        self._speed = speed
        self._anchor_s, self._anchor_time = start, now()
        self._changed = threading.Condition()
        self._closed = False

    @property
    def position(self) -> float:
        with self._changed:
            return min(self._anchor_s + (now() - self._anchor_time) * self._speed, self.recording.duration)

    def set_speed(self, speed: float) -> None:
        with self._changed:
            self._anchor_s, self._anchor_time, self._speed = self.position, now(), speed
            self._changed.notify_all()

    def open(self) -> None:
        self._anchor_time = now()

    def blocks(self, notify: Notify, seconds: float | None = None) -> Iterator[Block | None]:
        start, position = self._anchor_s, 0
        for text in [] if start else self.recording.notices:  # not again after a seek
            notify(Notice(text))
        end = None if seconds is None else start + seconds
        for samples, start_time in captured_blocks(self.recording, max(start - RUN_UP_S, 0), end, BLOCK_S):
            position = position if start_time is None else round(start_time * self.sample_rate)
            end_s = (position + len(samples)) / self.sample_rate
            with self._changed:
                while not self._closed and (ahead := end_s - self.position) > 0:
                    self._changed.wait(ahead / self._speed if self._speed else None)
                if self._closed:
                    return
                due = self._anchor_time + (max(end_s - self._anchor_s, 0) / self._speed if self._speed else 0)
            yield Block(samples, position, due)
            position += len(samples)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
