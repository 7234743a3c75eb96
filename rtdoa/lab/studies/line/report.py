"""Writes the study's tables and figures."""

from pathlib import Path

from rtdoa.lab.studies.files import save_figure, save_table
from rtdoa.lab.studies.line import claims, figures, tables
from rtdoa.lab.studies.line.results import Results
from rtdoa.lab.studies.line.signals import FAULT_GAINS


def write(results: Results, output: Path) -> None:
    save_table(output / "claims.csv", (claim._asdict() for claim in claims.verdicts(results)))
    save_table(output / "errors.csv", tables.errors(results))
    save_table(output / "training.csv", tables.training(results))
    save_table(output / "em32.csv", tables.sphere(results))
    save_figure(output / "errors.png", figures.error_against_snr(results))
    save_figure(output / "bias-variance.png", figures.bias_and_variance(results))
    save_figure(output / "directions.png", figures.error_against_direction(results))
    save_figure(output / "maps.png", figures.lead_maps(results))
    save_figure(output / "em32.png", figures.sphere(results))
    for case in FAULT_GAINS:
        save_table(output / f"{case}.csv", tables.configurations(results, case))
        save_figure(output / f"{case}.png", figures.error_against_configuration(results, case))
