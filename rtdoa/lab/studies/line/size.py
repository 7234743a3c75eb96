"""How much of the study is run. The command reads this for its help, so it imports nothing heavy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    snr_step: int = 5
    samples: int = 100_000  # for each network, with its validation set
    epochs: int = 10
    folds: int = 1
    draws: int = 1000  # per direction, on the perfect and the perturbed array
    fault_draws: int = 25  # per direction and configuration
    direction_step: int = 1  # through the grid of test directions
    em32_directions: int = 24
    em32_draws: int = 10

    @property
    def snrs(self) -> range:
        return range(-10, 11, self.snr_step)


QUICK = Size(
    snr_step=10, samples=2000, epochs=1, draws=50, fault_draws=2, direction_step=20, em32_directions=1, em32_draws=2
)
