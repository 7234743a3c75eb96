"""The `rtdoa` command, which at its end prints the times of each live block's last sample. For timing.py."""

import atexit
import json
import sys
import time

from rtdoa.audio.capture import Capture
from rtdoa.audio.player import Player
from rtdoa.audio.timeline import Timeline
from rtdoa.cli import main

STAMPS = []  # seconds of audio; when it came into being; when the driver handed it over; CPU seconds
ARRIVALS = []


def stamping(blocks):
    def stamped(stream, *arguments):
        for block in blocks(stream, *arguments):
            if block:
                handed_over = ARRIVALS.pop(0) if ARRIVALS else block.due
                STAMPS.append((block.end / stream.sample_rate, block.due, handed_over, time.process_time()))
            yield block

    return stamped


def noting_arrivals(place):
    def noted(timeline, samples, arrival, after_loss):
        ARRIVALS.append(arrival)
        return place(timeline, samples, arrival, after_loss)

    return noted


if __name__ == "__main__":
    Capture.blocks, Player.blocks = stamping(Capture.blocks), stamping(Player.blocks)
    Timeline.place = noting_arrivals(Timeline.place)
    atexit.register(lambda: print(json.dumps(STAMPS), file=sys.stderr))
    main()
