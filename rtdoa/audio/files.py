"""Recordings on disk, read as a stream of blocks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from rtdoa.errors import InputError

BLOCK_S = 0.2


class Recording:
    """An audio file's format and its samples. It holds no file open between reads."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        with self._open() as file:
            self.sample_rate: int = file.samplerate
            self.channels: int = file.channels
            self.samples: int = file.frames

    @property
    def duration(self) -> float:
        return self.samples / self.sample_rate

    def blocks(self, start: float = 0.0, end: float | None = None, block_s: float = BLOCK_S) -> Iterator[np.ndarray]:
        """Float32 blocks (samples, channels) between two times in seconds."""
        first = min(round(start * self.sample_rate), self.samples)
        last = self.samples if end is None else min(round(end * self.sample_rate), self.samples)
        size = max(round(block_s * self.sample_rate), 1)
        with self._open() as file:
            file.seek(first)
            for at in range(first, last, size):
                yield file.read(min(size, last - at), "float32", always_2d=True)

    def _open(self) -> soundfile.SoundFile:
        if not self.path.exists():
            raise InputError(f"{self.path} does not exist. Check the name and the folder.")
        try:
            return soundfile.SoundFile(self.path)
        except (soundfile.LibsndfileError, TypeError) as error:
            cause = getattr(error, "error_string", "no header").rstrip(".")
            raise InputError(f"Cannot read {self.path} as audio ({cause}). Use WAV, RF64, W64, CAF or AIFF.") from error
