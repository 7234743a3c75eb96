"""Writes recordings in LOCATA's layout, from the corpus's published description and with none of the reader's code."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import soundfile
from scipy import signal
from scipy.spatial.transform import Rotation
from signals import capsules, direction, dry_speech, plane_wave, recorded

RATE = 16000
CENTRE = np.array([3.0, 2.5, 1.2])
CLOCK = ["year", "month", "day", "hour", "minute", "second"]
POSE = ["x", "y", "z", "ref_vec_x", "ref_vec_y", "ref_vec_z"] + [f"rotation_{i}{j}" for i in "123" for j in "123"]
MICS = [f"mic{number}_{axis}" for number in range(1, 33) for axis in "xyz"]
START = datetime(2017, 1, 31, 23, 59, 59, 64000)  # the month ends during each recording


@dataclass
class Talker:
    position: Callable  # times (n,) to points (n, 3) in the room
    sounding: np.ndarray  # for each sample


def turned(times, yaw=0, pitch=0, roll=0, per_second=0):
    """(n, 3, 3) matrices whose columns are the array's front, left and top in the room."""
    angles = np.stack(np.broadcast_arrays(yaw + per_second * times, -pitch, roll), 1)
    return Rotation.from_euler("ZYX", angles, degrees=True).as_matrix()


def at_centre(times):
    return np.tile(CENTRE, (len(times), 1))


def circling(azimuth, elevation=0, per_second=0):
    return lambda times: CENTRE + 1.5 * direction(azimuth + per_second * times, elevation + 0 * times)


def write_recording(folder, audio, talkers, facing=turned, position=at_centre, rate=RATE, lead=0.004, release=2020):
    """The poses begin `lead` seconds before the audio and outlast it. `talkers` maps names to `Talker`s."""
    folder.mkdir(parents=True)
    soundfile.write(folder / "audio_array_eigenmike.wav", audio, rate, "PCM_24")
    # The real file has a row for every sample.
    _write(folder / "audio_array_timestamps_eigenmike.txt", CLOCK, _clock(lead + np.arange(200) / rate))

    since_first = np.round(np.arange(0, len(audio) / rate + lead + 0.05, 1 / 120), 6)
    times = since_first - lead
    stamps = since_first.copy()
    stamps[41::40] = stamps[40:-1:40]  # repeated time stamps, with different poses
    clock = _clock(stamps)
    valid = np.ones(len(times))
    valid[[0, 1, 60, 61]] = 0
    _write(folder / "required_time.txt", [*CLOCK, "valid_flag"], np.c_[clock, valid])

    front, left, top = np.moveaxis(facing(times), 2, 0)
    rotation = np.stack([-left, front, top], 2)  # the corpus's x is to the right, and its y to the front
    mics = position(times)[:, None] + 0.042 * capsules() @ np.stack([front, left, top], 1)
    poses = np.c_[position(times), front, rotation.reshape(-1, 9), mics.reshape(-1, 96)]
    poses[valid == 0] = 0  # the markers were hidden
    _write(folder / "position_array_eigenmike.txt", CLOCK + POSE + MICS, np.c_[clock, poses])
    for name, talker in talkers.items():
        unturned = np.tile(np.r_[0, 1, 0, np.eye(3).ravel()], (len(times), 1))
        points = talker.position(times) * valid[:, None]
        _write(folder / f"position_source_{name}.txt", CLOCK + POSE, np.c_[clock, points, unturned])
        soundfile.write(folder / f"audio_source_{name}.wav", audio[:, 0], rate)
        if release == 2020:
            flags = "".join(np.where(talker.sounding, "1\n", "0\n"))
            (folder / f"VAD_eigenmike_{name}.txt").write_text("VAD\n" + flags)
            (folder / f"VAD_source_{name}.txt").write_text("VAD\n" + "0\n" * len(audio))  # not the one to use
    return folder


def write_scene(folder, paths, seconds=1.6, facing=turned, position=at_centre, names=None, **options):
    """Talkers in a free field, who take equal turns. An empty `names` leaves the ground truth out."""
    samples = round(seconds * RATE)
    heard, talkers = np.zeros((samples, 32)), []
    for voice, path in enumerate(paths):
        turn = np.arange(samples) * len(paths) // samples == voice
        dry = np.zeros(samples)
        dry[turn] = dry_speech(seconds, RATE, voice)[: turn.sum()]
        heard += _heard(dry, path, facing, position)
        talkers.append(Talker(path, turn & (np.arange(samples) > turn.argmax() + 0.25 * RATE)))
    names = [f"talker{number + 1}" for number in range(len(paths))] if names is None else names
    return write_recording(
        folder, recorded(heard), dict(zip(names, talkers, strict=False)), facing, position, **options
    )


def write_other_array(folder):
    folder.mkdir(parents=True)
    soundfile.write(folder / f"audio_array_{folder.name}.wav", np.zeros((100, 12)), RATE)
    for number in range(1, 5):
        soundfile.write(folder / f"audio_source_talker{number}.wav", np.zeros(100), RATE)


def read_rows(path):
    return np.genfromtxt(path, delimiter="\t", names=True)


def _heard(dry, path, facing, position, step=640):
    """Plane waves that are cross-faded from one direction to the next."""
    times = np.arange(0, len(dry) + step, step) / RATE
    x, y, z = np.einsum("ti,tij->jt", path(times) - position(times), facing(times))
    angles = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]).T
    if np.allclose(angles, angles[0]):
        return plane_wave(dry, *angles[0], RATE)
    padded, fade = np.pad(dry, (step, 3 * step)), signal.get_window("hann", 2 * step)
    heard = np.zeros((len(padded), 32))
    for index, pair in enumerate(angles):
        span = slice(index * step, (index + 2) * step)
        if padded[span].any():
            heard[span] += plane_wave(padded[span] * fade, *pair, RATE)
    return heard[step : step + len(dry)]


def _clock(seconds):
    moments = (START + timedelta(seconds=second) for second in seconds.tolist())
    return np.array([(*moment.timetuple()[:5], moment.second + moment.microsecond / 1e6) for moment in moments])


def _write(path, names, rows):
    np.savetxt(path, rows, "%.10g", "\t", header="\t".join(names), comments="")
