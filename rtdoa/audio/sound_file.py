"""One audio file. Uncompressed samples are read directly, and all others through libsndfile."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from rtdoa.audio.headers import Encoding, find_payload
from rtdoa.errors import InputError


class SoundFile:
    """It holds no file open between reads. `notices` tell of damage that was worked round."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notices: list[str] = []
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the name and the folder.")
        if not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Save the audio to a file, or use `rtdoa live`.")
        with self._open() as file:
            self._payload = payload = find_payload(file)
            if payload:
                rate, self.channels = payload.encoding.sample_rate, payload.encoding.channels
                self.samples = payload.samples
            else:
                with soundfile.SoundFile(path) as sound:
                    rate, self.channels, self.samples = sound.samplerate, sound.channels, sound.frames
        self.sample_rate: int = round(rate)
        if not self.samples:
            raise InputError(f"{path} holds no audio, only a header. Export or copy it again.")
        if payload and payload.stated_samples not in (None, self.samples):
            stated, found = (f"{(count or 0) / rate:.2f} s" for count in (payload.stated_samples, self.samples))
            self.notices.append(
                f"The header of {path.name} says {stated}, but the file holds {found}. That is all read."
            )

    def read(self, first: int, counts: Iterable[int]) -> Generator[np.ndarray, None, None]:
        """From sample `first` on, a float32 block (samples, channels) for each count. Past the end is silence."""
        left = max(self.samples - first, 0)
        first = min(first, self.samples)
        with self._open() as file, self._decoder(file, first) as decode:
            for count in counts:
                wanted = min(count, left)
                block = decode(wanted)
                if len(block) < wanted:
                    raise InputError(f"{self.path} breaks off before its end. Copy it again.")
                left -= wanted
                yield block if wanted == count else np.pad(block, ((0, count - wanted), (0, 0)))

    @contextmanager
    def _decoder(self, file: BinaryIO, first: int) -> Iterator[Callable[[int], np.ndarray]]:
        if payload := self._payload:
            file.seek(payload.offset + first * payload.encoding.stride)
            yield lambda count: _decode(file.read(count * payload.encoding.stride), payload.encoding)
            return
        with soundfile.SoundFile(self.path) as sound:
            if first:
                sound.seek(first)
            yield lambda count: sound.read(count, "float32", always_2d=True)

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            with self.path.open("rb") as file:
                yield file
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}. Check its permissions and disk.") from error
        except (soundfile.LibsndfileError, TypeError) as error:  # TypeError is for a name that ends in .raw
            cause = getattr(error, "error_string", "no header").rstrip(".")
            raise InputError(f"Cannot read {self.path} as audio ({cause}). Use WAV, RF64, W64, CAF or AIFF.") from error


def _decode(data: bytes, encoding: Encoding) -> np.ndarray:
    _, channels, order, kind, width = encoding
    count = len(data) // encoding.stride * channels
    if width == 3:
        # Overlapping 32-bit words, whose lowest byte is a neighbour's: several times faster than libsndfile.
        padded = b"\0" + data if order == "<" else data + b"\0"
        numbers = np.ndarray((count,), f"{order}i4", padded, strides=(3,)) >> 8
    else:
        numbers = np.frombuffer(data, f"{order}{kind}{width}", count)
    with np.errstate(over="ignore", invalid="ignore"):
        samples = numbers.astype("f4").reshape(-1, channels)
    if kind == "u":
        samples -= 128
    if kind != "f":
        samples *= 2.0 ** (1 - 8 * width)
    return samples
