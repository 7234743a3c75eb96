"""The `rtdoa` command, which at its end prints when each live block's last sample was captured. For timing.py."""

import atexit
import json
import sys
import time

from rtdoa.audio.capture import Capture
from rtdoa.audio.player import Player
from rtdoa.cli import main

STAMPS = []


def stamping(blocks):
    def stamped(stream, *arguments):
        for block in blocks(stream, *arguments):
            if block:
                STAMPS.append((block.end / stream.sample_rate, block.due, time.process_time()))
            yield block

    return stamped


if __name__ == "__main__":
    for kind in (Capture, Player):
        kind.blocks = stamping(kind.blocks)
    atexit.register(lambda: print(json.dumps(STAMPS), file=sys.stderr))
    main()
