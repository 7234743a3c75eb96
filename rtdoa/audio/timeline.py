"""Placing a device's blocks in time, so that time stamps stay true when audio is lost."""

import math

import numpy as np

from rtdoa.audio.stream import Block

JITTER_S = 0.1  # how late a block may be without raising a question
REPORTED_JITTER_S = 0.005  # the same, after the driver has reported a loss
DRIFT = 1e-3  # how much slower than the computer's clock the device's may run
STEADY_S = 0.03
WATCH_S = 0.5
DECIDE_WITHIN_S = 3.0


class Timeline:
    """Counts samples, and checks the count against the clock.

    Drivers do not say how much they lost, and some do not say that they did. So late blocks are held back: if those
    that follow catch up, they were only delayed, and if they stay just as late, that much audio is missing.
    """

    def __init__(self, sample_rate: int) -> None:
        self._rate = sample_rate
        self.position = 0
        self.origin = math.inf  # the time of sample 0
        self._held: list[tuple[np.ndarray, float, float]] = []  # samples, arrival, lateness
        self._held_samples = 0
        self._reported_at: int | None = None  # index of the first held block that came with a report of loss

    def place(self, samples: np.ndarray, arrival: float, after_loss: bool) -> list[Block]:
        """The blocks whose place is now known."""
        self._held_samples += len(samples)
        implied_origin = arrival - (self.position + self._held_samples) / self._rate
        self.origin = min(self.origin + DRIFT * len(samples) / self._rate, implied_origin)
        if after_loss and self._reported_at is None:
            self._reported_at = len(self._held)
        lateness = implied_origin - self.origin
        self._held.append((samples, arrival, lateness))
        if lateness < (JITTER_S if self._reported_at is None else REPORTED_JITTER_S):
            return self._release(0.0)

        watched = arrival - self._held[0][1]
        if watched < WATCH_S:
            return []
        recent, before = self._least_late(arrival, 0), self._least_late(arrival, WATCH_S / 2)
        return self._release(recent) if abs(recent - before) < STEADY_S or watched > DECIDE_WITHIN_S else []

    def flush(self) -> list[Block]:
        """The blocks that are held, when no more will follow."""
        reported = [] if self._reported_at is None else self._held[self._reported_at :]
        return self._release(min((lateness for _, _, lateness in reported), default=0.0))

    def _least_late(self, newest: float, ago: float) -> float:
        within = [late for _, arrival, late in self._held if ago <= newest - arrival < ago + WATCH_S / 2]
        return min(within, default=math.inf)

    def _release(self, missing_s: float) -> list[Block]:
        blocks = []
        for index, (samples, _, _) in enumerate(self._held):
            if index == (self._reported_at or 0):
                self.position += round(missing_s * self._rate)
            end = self.position + len(samples)
            blocks.append(Block(samples, self.position, self.origin + end / self._rate))
            self.position = end
        self._held, self._held_samples, self._reported_at = [], 0, None
        return blocks
