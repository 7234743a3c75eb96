"""Times the localizer on one core, beside pyroomacoustics' SRP-PHAT, on simulated talkers at 48 kHz.

python benchmarks/speed.py
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import subprocess
import sys
import tempfile
import time
from importlib import resources
from pathlib import Path

import numpy as np
import pyroomacoustics
import soundfile
from scipy import signal

from rtdoa import Localizer
from rtdoa.geometry import load_array
from rtdoa.lab.acoustics import Room
from rtdoa.lab.simulate import Course, Emitter, Scene, render
from rtdoa.lab.sounds import clips_in, read_clip
from rtdoa.settings import METHODS

RATE, SECONDS = 48000, 30
PLACES = [(5, 4, 1.5), (2, 6.5, 1.1), (2, 3.5, 1.7), (5.2, 6.6, 0.9)]


def talking(count, array="em32"):
    clips = clips_in(Path(str(resources.files("rtdoa.demo"))))
    voices = [
        np.roll(np.resize(read_clip(clips[k % len(clips)], 16000), SECONDS * 16000), 9000 * k) for k in range(count)
    ]
    emitters = tuple(Emitter(v / v.std(), Course.still(place)) for v, place in zip(voices, PLACES, strict=False))
    room, position = Room((7, 10, 3), 0.55), Course.still((3.5, 5, 1.2))
    return render(Scene(load_array(array), room, position, emitters, SECONDS, sample_rate=RATE, snr=20))[0]


def cpu_seconds(work):
    """The least of three runs, child processes included."""
    spent = []
    for _ in range(3):
        before = time.process_time() + sum(os.times()[2:4])
        work()
        spent.append(time.process_time() + sum(os.times()[2:4]) - before)
    return min(spent)


def peer(audio):
    """One estimate per 2 s, on a grid as fine as ours, in the paper's band."""
    em32 = load_array("em32")
    spectra = signal.stft(signal.resample_poly(audio[: 2 * RATE], 1, 3).T, nperseg=256, noverlap=192)[2]
    srp = pyroomacoustics.doa.SRP(em32.radius * em32.capsules.T, 16000, 256, dim=3, n_grid=2000)
    return 2 / cpu_seconds(lambda: srp.locate_sources(spectra, freq_range=[500, 3900]))


def api(audio, block=4800, **settings):
    def work():
        localizer = Localizer(sample_rate=RATE, **settings)
        for at in range(0, len(audio), block):
            localizer.process(audio[at : at + block])

    return SECONDS / cpu_seconds(work)


def command(audio):
    """Times real time, and the seconds that the whole process takes for a file of 2 s."""
    with tempfile.TemporaryDirectory() as folder:
        path, spent = Path(folder, "take.wav"), []
        words = [sys.executable, "-m", "rtdoa", "locate", path, "--format", "jsonl"]
        for seconds in (2, SECONDS):
            soundfile.write(path, audio[: seconds * RATE], RATE, "PCM_24")
            spent.append(cpu_seconds(lambda: subprocess.run(words, check=True, capture_output=True)))
    return (SECONDS - 2) / (spent[1] - spent[0]), spent[0]


def main():
    two = talking(2)
    reference = peer(two)

    def report(case, speed):
        print(f"| {case} | {speed:.1f} | {speed / reference:.1f} |", flush=True)

    print("| Case | Times real time | Times SRP-PHAT |\n|---|--:|--:|")
    report("pyroomacoustics' SRP-PHAT", reference)
    speed, short = command(two)
    report("`rtdoa locate`", speed)
    for block in (64, 256, 48000):
        report(f"Python, blocks of {block}", api(two, block))
    for method in METHODS[1:]:
        report(f"Python, `{method}`", api(two, method=method))
    for count in (1, 4):
        report(f"Python, talkers: {count}", api(talking(count)))
    for array in ("em64", "fuma"):
        report(f"Python, `{array}`", api(talking(2, array), array=array))
    print(f"\n`rtdoa locate` on a file of 2 s takes {short:.2f} s of CPU time, start-up included.")


if __name__ == "__main__":
    main()
