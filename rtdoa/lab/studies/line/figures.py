"""The study's figures."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rtdoa.lab.studies.line import em32
from rtdoa.lab.studies.line.errors import decibels
from rtdoa.lab.studies.line.results import ESTIMATORS, SOURCE_NAMES, SOURCES, Results
from rtdoa.lab.studies.line.signals import CASES, CONFIGURATIONS, FAULT_GAINS

COLOURS = ("#999999", "#0072b2", "#d55e00")  # of the estimators
METHOD_COLOURS = ("#999999", "#0072b2", "#d55e00", "#009e73")
SHOWN_SNRS = (-10, 0, 10)


def error_against_snr(results: Results) -> Figure:
    figure, panels = _figure("Mean squared error", len(SOURCES), len(CASES), "SNR (dB)", "dB of u²")
    for axes, n, case in _case_panels(results, panels):
        for name, colour, mse in zip(ESTIMATORS, COLOURS, results.mse(case)[n].mean(1).T, strict=True):
            axes.plot(results.size.snrs, decibels(mse), "o-", color=colour, markersize=4, label=name)
    return _with_legend(figure)


def bias_and_variance(results: Results) -> Figure:
    figure, panels = _figure("Squared bias and variance", len(SOURCES), len(CASES), "SNR (dB)", "dB of u²")
    for axes, n, case in _case_panels(results, panels):
        for e, (name, colour) in enumerate(zip(ESTIMATORS, COLOURS, strict=True)):
            bias, variance = decibels(results.split(case)[n, :, e]).T
            axes.plot(results.size.snrs, variance, "o-", color=colour, markersize=4, label=f"{name} variance")
            axes.plot(results.size.snrs, bias, "x:", color=colour, label=f"{name} bias²")
    return _with_legend(figure)


def error_against_direction(results: Results) -> Figure:
    title, columns = "Mean squared error on the perfect array", len(SHOWN_SNRS)
    figure, panels = _figure(title, len(SOURCES), columns, "u of the first source", "dB of u²")
    for axes, n, s in _snr_panels(results, panels):
        u, errors = results.directions(SOURCES[n])[:, 0], results.splits["perfect"][n, s, 0].sum(1)
        _plot_bound(axes, u, np.resize(results.bound("perfect")[n, s], len(u)))
        for name, colour, mse in zip(ESTIMATORS, COLOURS, errors, strict=True):
            axes.plot(u, decibels(mse), color=colour, label=name)
    return _with_legend(figure)


def error_against_configuration(results: Results, case: str) -> Figure:
    title, numbers = f"Mean squared error with four sensors {case}", np.arange(len(CONFIGURATIONS)) + 1
    figure, panels = _figure(title, len(SOURCES), len(SHOWN_SNRS), "configuration", "dB of u²")
    for axes, n, s in _snr_panels(results, panels):
        _plot_bound(axes, numbers, results.bound(case)[n, s])
        for name, colour, mse in zip(ESTIMATORS, COLOURS, results.mse(case)[n, s].T, strict=True):
            axes.plot(numbers, decibels(mse), color=colour, linewidth=0.8, label=name)
    return _with_legend(figure)


def lead_maps(results: Results) -> Figure:
    figure, panels = _figure("Where the CNN beats MUSIC", len(SOURCES), len(FAULT_GAINS), "configuration", "SNR (dB)")
    for column, case in zip(panels.T, FAULT_GAINS, strict=True):
        for axes, sources, lead in zip(column, SOURCE_NAMES, results.lead(case), strict=True):
            numbers = np.arange(len(CONFIGURATIONS)) + 1
            mesh = axes.pcolormesh(numbers, results.size.snrs, lead, cmap="PiYG", vmin=-10, vmax=10)
            axes.set(title=f"{case}, {sources}", yticks=SHOWN_SNRS)
            axes.grid(False)
    figure.colorbar(mesh, ax=panels, extend="both", label="the CNN's lead in dB; green where it is better")
    return figure


def sphere(results: Results) -> Figure:
    figure, panels = _figure("The em32 in free field", 2, len(CASES), "SNR (dB)", "degrees")
    split, bounds = results.em32_split(), np.sqrt(results.em32_bounds.mean(0))
    roots = np.sqrt(np.where(split > 0, split, np.nan))
    for (part, c), axes in np.ndenumerate(panels):
        axes.set(title=f"{CASES[c]}: {('bias', 'standard deviation')[part]}", yscale="log", xticks=em32.SNRS)
        for m, (method, colour) in enumerate(zip(em32.METHODS, METHOD_COLOURS, strict=True)):
            axes.plot(em32.SNRS, roots[c, :, m, part], "o-", color=colour, markersize=4, label=method)
        for (low, high), style in zip(dict.fromkeys(em32.BANDS), ("k:", "k-.", "k--"), strict=True):
            bound = bounds[c, :, em32.BANDS.index((low, high))]
            axes.plot(em32.SNRS, bound, style, linewidth=1, label=f"bound, {low:g}-{high:g} Hz")
    return _with_legend(figure)


def _figure(title: str, rows: int, columns: int, x_label: str, y_label: str) -> tuple[Figure, np.ndarray]:
    figure = Figure((11, 5.6), layout="constrained")
    figure.suptitle(f"{title} (simulated)")
    panels = figure.subplots(rows, columns, sharex=True, sharey="row", squeeze=False)
    for axes in panels.flat:
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.label_outer()
        axes.grid(alpha=0.3)
    return figure, panels


def _case_panels(results: Results, panels: np.ndarray) -> Iterator[tuple[Axes, int, str]]:
    """Each panel with its title and bound drawn, the index of its source count, and its case."""
    for (n, c), axes in np.ndenumerate(panels):
        axes.set_title(f"{CASES[c]}, {SOURCE_NAMES[n]}")
        _plot_bound(axes, np.array(results.size.snrs), results.bound(CASES[c])[n].mean(1))
        yield axes, n, CASES[c]


def _snr_panels(results: Results, panels: np.ndarray) -> Iterator[tuple[Axes, int, int]]:
    """Each panel with its title, and the indices of its source count and SNR."""
    for (n, column), axes in np.ndenumerate(panels):
        axes.set_title(f"{SOURCE_NAMES[n]}, {SHOWN_SNRS[column]} dB")
        yield axes, n, results.size.snrs.index(SHOWN_SNRS[column])


def _plot_bound(axes: Axes, x: np.ndarray, bound: np.ndarray) -> None:
    axes.plot(x, decibels(bound), "k--", linewidth=0.8, label="Cramér-Rao bound", zorder=3)


def _with_legend(figure: Figure) -> Figure:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False, columnspacing=1)
    return figure
