"""The signals on the graph: their spectrum, the smoothest modes, and decoupling."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from graphfmri.arrays import Array, Arrays
from graphfmri.data.brain.domain import Domain
from graphfmri.inference.graph_fit import N_SHUFFLES, GraphFit
from graphfmri.numerics.graphs.modes import halving_cutoff
from graphfmri.plan.plan import Analysis
from graphfmri.report.figures.bar_figures import node_bars
from graphfmri.report.figures.brain_map import BrainMap
from graphfmri.report.figures.brain_views import (
    add_colour_bar_below,
    can_be_drawn,
    draw_on_brain,
    on_the_brain,
)
from graphfmri.report.figures.captions import about_the_finding, best_first
from graphfmri.report.figures.drawing import (
    BLUE,
    LIGHT_GREY,
    REFERENCE_LINE,
    WIDTH,
    Exhibit,
    Section,
    add_legend,
    canvas,
    short,
)
from graphfmri.report.figures.matrix_figures import overview
from graphfmri.report.map_files import node_files
from graphfmri.report.tables.csv_format import as_csv
from graphfmri.report.text.display_names import Labels
from graphfmri.runtime.cache import Cache

_READING = (
    "These figures describe the graph and the signals on it. They use no target, and say nothing "
    "of prediction. A graph's modes are patterns over its regions, from smooth ones, in which "
    "connected regions are alike, to rough ones."
)
_MODE_HEIGHT = 0.85
_COLOUR_BAR_HEIGHT = 0.42
_GOLDEN_RATIO = 0.618  # its multiples, modulo 1, fill an interval evenly without being random


def add_graph(section: Section, analysis: Analysis, cache: Cache) -> dict[str, bytes]:
    """Fill the section with one variant's signals on its graph, and return the files of `maps/`.

    Nothing is added unless a variant puts signals on a graph's modes, or if anything fails.
    """
    variant_names = _graph_fits(analysis, cache)
    if not variant_names:
        return {}
    fit, decoupling = _first_with_decoupling(list(variant_names))
    domain = fit.study.domain
    spectrum = fit.spectrum()
    labels = Labels(analysis.plan)
    graph = f"The graph of '{labels.variant(variant_names[fit])}'"
    samples = _describe_samples(fit, analysis.summary.reported_split)

    exhibits = [_power_spectrum(spectrum, f"{graph}, and the z-scored signals of {samples}.")]
    each_has_a_graph = fit.features.builder.group is None
    source_of_modes = f"{graph}, averaged over people" if each_has_a_graph else graph
    exhibits += _mode_exhibits(domain, spectrum["modes"], source_of_modes)
    files = _spectrum_files(spectrum, domain)

    if decoupling:
        cutoff, indices = decoupling
        means = pd.DataFrame(indices).mean().to_numpy()  # skips NaN, and does not warn of it
        subject = (
            f"The mean decoupling index of {samples}, split after {cutoff} modes. Above 0, more of "
            "a region's signal is rough on the graph than smooth."
        )
        brain_map = BrainMap(domain, means, quantity="decoupling", subject=subject, keeps_zero=True)
        exhibits += _decoupling_exhibits(brain_map)
        files |= node_files("maps/decoupling", {"decoupling": means}, domain)
    section.exhibits.extend(exhibits)
    section.paragraphs.append(_READING)
    if variant_names[fit] != analysis.summary.leader.name:
        section.paragraphs.append(
            f"{graph} is shown, though {about_the_finding(analysis.summary, labels)}. This part "
            "needs a single variant that puts signals on a graph, and prefers a ready-made graph."
        )
    return files


def _describe_samples(fit: GraphFit, reported_split: str) -> str:
    """Return words such as `all 54 samples` or `200 of the 1949 samples outside the hold-out`."""
    n_used = len(fit.samples())
    share = "all" if n_used == len(fit.rows) else f"{n_used} of the"
    where = "" if reported_split == "cv" else " outside the hold-out"
    return f"{share} {len(fit.rows)} samples{where}"


def _graph_fits(analysis: Analysis, cache: Cache) -> dict[GraphFit, str]:
    """Return each fit with its variant's name: those on ready-made graphs first, then by rank."""
    arms = [entry.arm for entry in best_first(analysis.summary) if entry.arm]
    arms.sort(key=lambda arm: not arm.features.builder.options.is_ready_made)
    variant_names = {}
    for arm in arms:
        fit = GraphFit.of(arm.features, arm.study, arm.design.available, cache)
        if fit:
            variant_names[fit] = arm.name
    return variant_names


def _first_with_decoupling(fits: list[GraphFit]) -> tuple[GraphFit, tuple[int, Array] | None]:
    """Return the first fit that has decoupling indices, with those; or else the first of all."""
    for fit in fits:
        decoupling = fit.decoupling()
        if decoupling:
            return fit, decoupling
    return fits[0], None


def _spectrum_files(spectrum: Arrays, domain: Domain) -> dict[str, bytes]:
    energies = pd.DataFrame(
        {
            "mode": np.arange(len(domain)) + 1,
            "energy": spectrum["energy"],
            "shuffled": spectrum["shuffled"].mean(axis=0),
        }
    )
    modes = {f"mode {number}": mode for number, mode in enumerate(spectrum["modes"].T, 1)}
    return {
        "maps/graph_spectrum.csv": as_csv(energies),
        **node_files("maps/graph_modes", modes, domain),
    }


def _power_spectrum(spectrum: Arrays, subject: str) -> Exhibit:
    """Return the figure `graph_spectrum`: each mode's energy, and beside it the running share."""
    n_modes = np.count_nonzero(spectrum["energy"])  # any empty modes come last
    energy = spectrum["energy"][:n_modes]
    shuffled = spectrum["shuffled"][:, :n_modes]

    figure = canvas(1.7)
    by_mode, cumulative = figure.subplots(1, 2)
    _draw_against_shuffles(by_mode, energy, shuffled)
    _draw_against_shuffles(cumulative, _cumulative_percent(energy), _cumulative_percent(shuffled))
    by_mode.set(xscale="log", yscale="log", xlabel="Mode (smooth to rough)", ylabel="Energy")
    for axis in (by_mode.xaxis, by_mode.yaxis):
        axis.set_major_formatter("{x:g}")  # the default needs mathtext, which is switched off
        axis.set_minor_formatter("")
    cumulative.set(xlabel="Smoothest modes", ylabel="Share of energy (%)", ylim=(0, 100))
    cumulative.axhline(50, label="Half", **REFERENCE_LINE)
    add_legend(figure)

    shuffled_cutoff = np.median([halving_cutoff(energies) for energies in shuffled])
    caption = (
        f"{subject} Half of the energy lies in the smoothest {halving_cutoff(energy)} of "
        f"{n_modes} modes, against {shuffled_cutoff:.0f} if the graph's regions are shuffled. The "
        f"band is the range of {N_SHUFFLES} shuffles that were made for this figure."
    )
    return Exhibit("graph_spectrum", "The graph power spectrum", caption, figure)


def _cumulative_percent(energies: Array) -> Array:
    return 100 * energies.cumsum(axis=-1) / energies.sum(axis=-1, keepdims=True)


def _draw_against_shuffles(axes: Axes, real: Array, shuffled: Array) -> None:
    """Draw (n_modes,) values as a line, on a band for the range of (n_shuffles, n_modes) others."""
    numbers = np.arange(len(real)) + 1
    axes.plot(numbers, real, color=BLUE, linewidth=0.8, label="The graph")
    lowest = shuffled.min(axis=0)
    highest = shuffled.max(axis=0)
    axes.fill_between(numbers, lowest, highest, color=LIGHT_GREY, lw=0.5, label="Shuffled graphs")


def _mode_exhibits(domain: Domain, modes: Array, subject: str) -> Iterator[Exhibit]:
    """Yield (n_nodes, n_modes) modes on the brain; failing that by network; or else nothing."""
    modes = modes[:, modes.any(axis=0)]
    caption = (
        f"{subject}: its smoothest modes. Red and blue are opposite signs, and could be swapped."
    )
    if can_be_drawn(domain):
        yield Exhibit("graph_modes", "The first modes", caption, _modes_on_brains(domain, modes))
    elif len(domain.network_names) > 1:
        scaled = modes / np.abs(modes).max(axis=0)
        maps = {
            f"Mode {number}": BrainMap(domain, mode, quantity="value", subject="")
            for number, mode in enumerate(scaled.T, 1)
        }
        yield overview(maps, "graph_modes", caption)


def _modes_on_brains(domain: Domain, modes: Array) -> Figure:
    """Return a small, titled brain for each mode, two to a row, above a colour bar."""
    n_rows = math.ceil(modes.shape[1] / 2)
    height = _MODE_HEIGHT * n_rows + _COLOUR_BAR_HEIGHT
    row_share = _MODE_HEIGHT / height
    figure = Figure((WIDTH, height))
    for index, mode in enumerate(modes.T):
        row, column = divmod(index, 2)
        left = 0.01 + column / 2
        bottom = 1 - (row + 1) * row_share
        draw_on_brain(figure, (left, bottom, 0.48, 0.85 * row_share), domain, mode, small=True)
        figure.text(left + 0.24, bottom + 0.86 * row_share, f"Mode {index + 1}", ha="center")
    add_colour_bar_below(figure, CenteredNorm(0, 1), "value, over the mode's largest", bottom=0.3)
    return figure


def _decoupling_exhibits(brain_map: BrainMap) -> Iterator[Exhibit]:
    """Yield the index on the brain if possible, and then by network or else by region."""
    if can_be_drawn(brain_map.domain):
        yield on_the_brain(brain_map, "decoupling")
    if len(brain_map.domain.network_names) > 1:
        yield _decoupling_by_network(brain_map)
    else:
        yield node_bars(brain_map, "decoupling")


def _decoupling_by_network(brain_map: BrainMap) -> Exhibit:
    domain = brain_map.domain
    order = np.argsort(brain_map.network_means, kind="stable")
    figure = canvas(0.6 + 0.19 * len(order))
    axes = figure.subplots()
    for row, code in enumerate(order):
        indices = brain_map.values[domain.network_codes == code]
        jitter = np.arange(len(indices)) * _GOLDEN_RATIO % 1 - 0.5
        axes.scatter(
            indices, row + 0.5 * jitter, s=5, c=BLUE, alpha=0.5, linewidths=0, label="Region"
        )
        mean = brain_map.network_means[code]
        axes.vlines(mean, row - 0.4, row + 0.4, colors="black", linewidth=1, label="Network's mean")
    axes.axvline(0, label="Zero", **REFERENCE_LINE)
    axes.set_yticks(range(len(order)), [short(domain.network_names[code], 24) for code in order])
    axes.set(xlabel="Decoupling index (log2)", ylim=(-0.6, len(order) - 0.4))
    axes.tick_params("y", length=0)
    add_legend(figure)
    caption = f"{brain_map.subject} Each dot is a region, and each line a network's mean."
    caption += domain.network_remark
    return Exhibit("decoupling_networks", "Decoupling by network", caption, figure)
