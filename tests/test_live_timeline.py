import numpy as np
import pytest

from rtdoa.audio.timeline import Timeline

RATE, SIZE = 1000, 20
ON_TIME = 100 + np.arange(1, 201) * SIZE / RATE


def gaps(arrivals, reported=()):
    """The number of the block after each gap, with the gap's length in seconds."""
    timeline, blocks = Timeline(RATE), []
    for number, arrival in enumerate(arrivals):
        blocks += timeline.place(np.full((SIZE, 1), number), arrival, number in reported)
    blocks += timeline.flush()
    assert [block.samples[0, 0] for block in blocks] == list(range(len(arrivals)))
    jumps = np.diff([block.position for block in blocks]) - SIZE
    return {number + 1: pytest.approx(jump / RATE, abs=0.005) for number, jump in enumerate(jumps) if jump}


def test_blocks_on_time_are_not_held_back():
    timeline = Timeline(RATE)
    assert all(len(timeline.place(np.zeros((SIZE, 1)), arrival, False)) == 1 for arrival in ON_TIME)


@pytest.mark.parametrize("burst_s", [0.1, 0.3, 1.0])
def test_a_driver_that_delivers_in_bursts_loses_nothing(burst_s):
    assert gaps(np.ceil(ON_TIME / burst_s - 1e-6) * burst_s) == {}


def test_stalls_that_are_caught_up_lose_nothing():
    arrivals = ON_TIME.copy()
    arrivals[50] += 0.6
    arrivals[51:] = np.maximum(arrivals[51:], arrivals[50] + 0.6)
    assert gaps(arrivals) == {}


def test_a_report_of_loss_with_nothing_missing_makes_no_gap():
    arrivals = ON_TIME.copy()
    arrivals[50] += 0.015
    assert gaps(arrivals, reported=[50, 120]) == {}


@pytest.mark.parametrize(("missing_s", "reported"), [(0.03, [50]), (5.0, [50]), (0.4, [])])
def test_lost_audio_is_measured_by_the_clock(missing_s, reported):
    assert gaps(ON_TIME + missing_s * (np.arange(200) >= 50), reported) == {50: missing_s}


def test_a_loss_just_before_the_end_counts():
    assert gaps(ON_TIME + 2.0 * (np.arange(200) >= 197), [197]) == {197: 2.0}


@pytest.mark.parametrize("pace", [0.9997, 1.0003])
def test_a_drifting_clock_is_no_loss(pace):
    assert gaps(np.arange(1, 30_000) * SIZE / RATE * pace) == {}
