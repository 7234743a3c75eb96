"""Capture through real PortAudio."""

import json
import os
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime

import numpy as np
import pytest
import soundfile
from pulse import RATE, pulse, wait_for  # noqa: F401
from running import Running, parsed, run, typical_error
from signals import direction, measured_speech, plane_wave_speech

import rtdoa
from rtdoa.live import session

LIVE = ("live", "--device", "em32", "--format", "jsonl")
PERIOD = RATE // 2


def numbered():
    """Every sample tells its place and its channel, exactly."""
    return ((np.arange(PERIOD)[:, None] * 32 + np.arange(32) + 1) / 2**22).astype("f4")


def assert_unbroken(audio):
    first = round(float(audio[0, 0]) * 2**22) // 32
    assert np.array_equal(audio, numbered()[(first + np.arange(len(audio))) % PERIOD])


def sidecar(path):
    return json.loads(path.with_name(path.name + ".rtdoa.json").read_text())


@pytest.fixture
def array(pulse):  # noqa: F811
    pulse.play(plane_wave_speech(60, 20))
    return pulse


def test_devices_shows_host_api_inputs_and_rate(array):
    heading, *rows = (line.split() for line in run("devices").stdout.splitlines())
    assert heading == ["#", "name", "host", "API", "inputs", "rate"]
    assert ["em32", "ALSA", "32", "48000"] in [row[1:] for row in rows]


@pytest.mark.parametrize(
    ("options", "words"),
    [(["--device", "nonesuch"], ["No input device matches 'nonesuch'", "em32"]),
     (["--device", "em32", "--array", "em64"], ["has 32 inputs, and 64 are needed"])],
)  # fmt: skip
def test_a_device_that_cannot_be_used_leaves_no_files(array, tmp_path, options, words):
    result = run("live", *options, "--output", tmp_path / "a.jsonl", "--record", tmp_path / "a.w64")
    assert result.returncode == 2
    assert all(word in result.stderr for word in words)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("index", [7, 101, 222])
def test_speech_through_a_real_array_is_located(pulse, data, index):  # noqa: F811
    audio, truth = measured_speech(data, index)
    pulse.play(audio)
    result = run("live", "--device", "em3", "--format", "jsonl", "--seconds", 2.5)
    assert result.returncode == 0, result.stderr
    assert typical_error([source for frame in parsed(result.stdout) for source in frame["sources"]], truth) < 5


def test_listen_works_at_the_top_level_of_a_script(array, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import rtdoa\n"
        "with rtdoa.listen(device='em32') as frames:\n"
        "    print(next(one.azimuth for frame in frames for one in frame.sources if frame.time > 1))\n"
    )
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert float(result.stdout) == pytest.approx(60, abs=5), result.stderr


def test_recording_keeps_every_sample_while_localization_skips(pulse, tmp_path):  # noqa: F811
    pulse.play(numbered())
    path = tmp_path / "take.w64"
    with Running(*LIVE, "--record", path) as live:
        live.wait_for_frames()
        live.process.send_signal(signal.SIGSTOP)
        time.sleep(2.5)
        live.process.send_signal(signal.SIGCONT)
        live.wait_for_message("fell behind")
        live.wait_for_frames()
        assert live.interrupt() == 0
    audio, rate = soundfile.read(path, dtype="float32")
    times = [frame["time"] for frame in live.frames]
    assert rate == RATE
    assert max(np.diff(times)) > 1
    assert 2.5 < times[-1] <= len(audio) / RATE
    assert "The disk has room for" in live.messages
    details = sidecar(path)
    assert (details["version"], details["device"], details["settings"]["array"]) == (1, "em32", "em32")
    assert abs((datetime.now(UTC) - datetime.fromisoformat(details["start_utc"])).total_seconds()) < 120
    assert details["gaps"] == []
    assert_unbroken(audio)


def test_kill_9_leaves_a_whole_recording_all_results_and_no_process(array, tmp_path):
    path, results = tmp_path / "take.w64", tmp_path / "results.jsonl"
    with Running(*LIVE, "--record", path, "--output", results) as live:
        wait_for(lambda: results.exists() and results.read_text().count("\n") > 25, 60)
        assert len(live.survivors()) >= 2
        live.process.kill()
        wait_for(lambda: not live.survivors())
    info = soundfile.info(path)
    assert info.channels == 32
    assert info.frames == pytest.approx(path.stat().st_size / 128, abs=1000)
    assert parsed(results.read_text())[-1]["time"] == pytest.approx(info.duration, abs=1.5)


def test_it_resumes_after_unplugging_and_a_replay_gives_the_same_frames(array, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(session, "MOST_LAG_S", np.inf)  # a busy machine must not make it skip
    path, live = tmp_path / "take.wav", []
    with rtdoa.listen(device="em32", record=path, orientation=(30, 0, 0), method="dpd-music") as frames:
        live += [next(frames) for _ in range(25)]
        array.kill()
        unplugged = time.monotonic()
        wait_for(lambda: "stopped sending audio" in caplog.text)
        time.sleep(1)
        away_s = time.monotonic() - unplugged
        array.start()
        array.play(plane_wave_speech(-100, -10))
        while not any("lost" in notice for notice in live[-1].notices):
            live.append(next(frames))
        resumed = len(live)
        live += [next(frames) for _ in range(60)]
        elapsed = time.monotonic() - unplugged

    assert typical_error([source for frame in live[resumed:] for source in frame.sources], direction(-70, -10)) < 5
    first, length = max(sidecar(path)["gaps"], key=lambda gap: gap[1])
    assert away_s - 0.1 < length / RATE < elapsed
    assert not soundfile.read(path, start=first, frames=length)[0].any()
    replayed = rtdoa.locate(path)
    assert len(replayed) >= len(live)
    for again, frame in zip(replayed, live, strict=False):
        assert again.time == pytest.approx(frame.time)
        assert [one.id for one in again.sources] == [one.id for one in frame.sources]
        angles = [[(one.azimuth, one.elevation) for one in each.sources] for each in (again, frame)]
        np.testing.assert_allclose(*angles, atol=0.01)


def test_a_frozen_driver_is_reported_waited_for_and_does_not_block_ctrl_c(array):
    with Running(*LIVE) as live:
        live.wait_for_frames()
        (first_child,) = set(live.survivors()) - {live.process.pid}
        array.freeze()
        live.wait_for_message("stopped sending audio")
        wait_for(lambda: first_child not in live.survivors())
        array.thaw()
        live.wait_for_message("em32 is back")
        live.wait_for_message("em32 lost")
        live.wait_for_frames()
        assert max(np.diff([frame["time"] for frame in live.frames])) > 2
        array.freeze()
        assert live.interrupt() == 0


def test_a_crash_of_the_driver_is_survived(array):
    with Running(*LIVE) as live:
        live.wait_for_frames()
        (child,) = set(live.survivors()) - {live.process.pid}
        os.kill(child, signal.SIGABRT)
        live.wait_for_message("em32 is back")
        live.wait_for_frames()
        assert live.interrupt() == 0
    assert any("is back" in notice for frame in live.frames for notice in frame.get("notices", []))


def test_zeros_are_reported_and_cost_none_of_the_sound_that_follows(pulse, tmp_path):  # noqa: F811
    path = tmp_path / "take.w64"
    with Running(*LIVE, "--record", path) as live:
        live.wait_for_message("microphone permission")
        pulse.play(numbered())
        live.wait_for_message("em32 is back")
        pulse.hush()
        live.wait_for_message("em32 sends only zeros")
        assert live.interrupt() == 0
    audio = soundfile.read(path, dtype="float32")[0]
    sounding = audio[audio.any(1)]
    assert np.array_equal(sounding[0], numbered()[0])
    assert_unbroken(sounding)


def test_a_stream_that_stays_silent_is_reopened_when_the_device_has_sound_again(array):
    subprocess.run(["pactl", "load-module", "module-null-sink", "sink_name=nothing"], check=True, capture_output=True)
    with Running(*LIVE) as live:
        live.wait_for_frames()
        stream = subprocess.check_output(["pactl", "list", "short", "source-outputs"], text=True).split()[0]
        subprocess.run(["pactl", "move-source-output", stream, "nothing.monitor"], check=True)
        live.wait_for_message("sends only zeros")
        wait_for(lambda: "is back" in live.messages.partition("sends only zeros")[2], 60)
        assert live.interrupt() == 0
