"""From blocks of audio to snapshots of the sound field, through calibration and the capsules' health."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rtdoa.errors import InputError
from rtdoa.features.aperture import BAND, FEWEST_BINS, aperture_of, usable_band
from rtdoa.features.cues import Analyser, Snapshot
from rtdoa.features.stft import Stft, Update
from rtdoa.features.voice import VoiceActivity
from rtdoa.profile import Profile
from rtdoa.sphere.arrays import Array, omni_mix

LOUDEST = 1e10  # beyond any converter's integers; the powers of larger samples would overflow


class Hearing(NamedTuple):
    end: int  # samples since the last restart
    snapshot: Snapshot | None  # None if the audio cannot be used
    voice: bool
    faults: tuple[tuple[int, str], ...] = ()  # input number and kind
    notices: Sequence[str] = ()
    misfit: bool = False
    discard: float = 0.0  # seconds of earlier snapshots that a newly found fault has spoilt


class FrontEnd:
    def __init__(
        self, array: Array, sample_rate: float, inputs: tuple[int, ...], band: Sequence[float], profile: Profile | None
    ) -> None:
        self._array, self._sample_rate, self._inputs = array, sample_rate, inputs
        in_order = inputs == tuple(range(inputs[0], inputs[0] + len(inputs)))
        self._columns = slice(inputs[0] - 1, inputs[-1]) if in_order else np.array(inputs) - 1
        self._band = usable_band(array, (band[0], min(band[1], 0.485 * sample_rate)))
        self.restart()
        frequencies = self._stft.frequencies
        if len(frequencies) < FEWEST_BINS:
            low, high = usable_band(array, (0, 0.485 * sample_rate))
            raise InputError(f"The band must cover 500 Hz or more between {low:.0f} and {high:.0f} Hz. Widen it.")
        self._correction = None if profile is None else (1 / profile.responses(frequencies)).astype("c8")[:, None]
        self._aperture = aperture_of(array, tuple(frequencies))
        self._omni, self._voice = omni_mix(array), VoiceActivity()
        self._was_finite = True
        self.misfit = False

    def restart(self) -> None:
        """The next block does not follow on from the last."""
        self._stft = Stft(self._sample_rate, self._array.channels, self._band)
        self._analyser = Analyser(self._stft.frequencies)

    def push(self, block: np.ndarray) -> Iterator[Hearing]:
        return map(self._hear, self._stft.push(block[:, self._columns]))

    def _hear(self, update: Update) -> Hearing:
        spectra = update.spectra if self._correction is None else update.spectra * self._correction
        if not np.vdot(spectra, spectra).real < LOUDEST**2:
            notices = ["Some samples are NaN or infinite. The moments that they touch are skipped."] * self._was_finite
            self._was_finite = False
            return Hearing(update.end, None, False, (), notices)
        snapshot = self._analyser.analyse(spectra, self._aperture)
        return Hearing(update.end, snapshot, self._voice.hears_speech(update.samples @ self._omni))
