"""The paper's figures 7 to 10, with all ten methods."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from rtdoa.lab.accuracy.scenes import CLIP_S
from rtdoa.lab.resuming import Arrays
from rtdoa.lab.studies.files import save_figure
from rtdoa.lab.studies.sphere.rows import ROWS
from rtdoa.lab.studies.sphere.tables import gross_by

_COLOURS = {
    "sh-music": "#bbbbbb",
    "dpd-music": "#777777",
    "foa": "#cc79a7",
    "tfd": "#e69f00",
    "shd": "#009e73",
    "aed": "#0072b2",
    "default": "black",
}
_LABELS = {"rt60": "RT60 (s)", "snr": "SNR (dB)"}


def save_all(output: Path, errors: Arrays, seconds: np.ndarray) -> None:
    for name, condition in (("figure-7-rt60.png", "rt60"), ("figure-8-snr.png", "snr")):
        save_figure(output / name, _gross(errors, [("azimuth", condition), ("elevation", condition)], 20))
    save_figure(output / "figure-9-angle.png", _gross(errors, [("angle", "rt60"), ("angle", "snr")], 10))
    save_figure(output / "figure-10-time.png", _time(seconds))


def _gross(errors: Arrays, panels: Sequence[tuple[str, str]], threshold: int) -> Figure:
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    for axes, (kind, condition) in zip(figure.subplots(1, len(panels)), panels, strict=True):
        gross = gross_by(condition, errors[kind], threshold)
        for row, line in zip(ROWS, np.transpose(list(gross.values())), strict=True):
            axes.plot(
                list(gross), line, "s--" if row.endswith("-s") else "o-", color=_colour(row), markersize=4, label=row
            )
        axes.set(xlabel=_LABELS[condition], xticks=list(gross), ylim=(0, None))
        axes.set_ylabel(f"{kind.capitalize()} off by {threshold}\N{DEGREE SIGN} or more (%)")
        axes.grid(color="#eeeeee")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.suptitle(f"Gross error in {len(errors[kind])} simulated clips")
    return figure


def _time(seconds: np.ndarray) -> Figure:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.bar_label(axes.barh(ROWS, 1000 * seconds, color=[_colour(row) for row in ROWS]), fmt="%.0f", padding=3)
    axes.set(xlabel=f"CPU time from a clip of {CLIP_S:g} s to its direction (ms)")
    axes.margins(x=0.08)
    axes.invert_yaxis()
    return figure


def _colour(row: str) -> str:
    return _COLOURS[row.removesuffix("-s")]
