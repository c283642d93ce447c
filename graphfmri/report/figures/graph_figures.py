"""The signals on the graph: their spectrum, the smoothest modes, and decoupling."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from graphfmri.arrays import Array, Arrays
from graphfmri.data.brain.domain import Domain
from graphfmri.inference.graph_fit import SHUFFLES, GraphFit
from graphfmri.numerics.graphs.modes import halving_cutoff
from graphfmri.plan.plan import Analysis
from graphfmri.report.figures.brain_figures import can_be_drawn, draw_on_brain, on_the_brain
from graphfmri.report.figures.brain_map import BrainMap
from graphfmri.report.figures.drawing import (
    BLUE,
    GREY,
    WIDTH,
    Exhibit,
    Section,
    canvas,
    colour,
    short,
)
from graphfmri.report.figures.matrix_figures import node_bars, overview
from graphfmri.report.map_files import node_files
from graphfmri.report.tables.table_formats import as_csv
from graphfmri.report.text.display_names import Labels
from graphfmri.runtime.cache import Cache

_READING = "These figures describe the signals. They use no target, and say nothing of prediction."


def graph_section(analysis: Analysis, cache: Cache) -> tuple[Section, dict[str, bytes]]:
    """For one variant, at best `decoupling` on a graph from a file; with the values as files."""
    arms = [entry.arm for entry in analysis.summary.ranked if entry.arm]
    arms.sort(key=lambda arm: not arm.features.builder.options.is_ready_made)
    named = {GraphFit.of(a.features, a.study, a.design.available, cache): a.name for a in arms}
    fits = list(filter(None, named))
    if not fits:
        return Section("The graph", []), {}
    indices = ((fit, found) for fit in fits if (found := fit.decoupling()))
    fit, decoupling = next(indices, (fits[0], None))
    domain, spectrum = fit.study.domain, fit.spectrum()
    subject = f"The graph of {Labels(analysis.plan).variant(named[fit])}"
    count = f"{len(fit.samples())} of the {len(fit.rows)} samples"
    exhibits = [_spectrum(spectrum, f"{subject}, and the z-scored signals of {count}.")]
    is_mean = fit.features.builder.group is None
    exhibits += _modes(domain, spectrum["modes"], subject + ", averaged over people" * is_mean)
    energy = {"mode": np.arange(len(domain)) + 1, "energy": spectrum["energy"]}
    frame = pd.DataFrame(energy | {"shuffled": spectrum["shuffled"].mean(axis=0)})
    files = {"maps/graph_spectrum.csv": as_csv(frame).encode()}
    maps = {f"mode {number}": mode for number, mode in enumerate(spectrum["modes"].T, 1)}
    files |= node_files("maps/graph_modes", maps, domain)
    if decoupling:
        cutoff, index = decoupling
        means = pd.DataFrame(index).mean().to_numpy()
        said = (
            f"The mean decoupling index of {count}, split after {cutoff} modes. Above 0, more of "
            "a region's signal is rough on the graph than smooth."
        )
        exhibits += _decoupling(BrainMap(domain, means, "decoupling", said, keeps_zero=True))
        files |= node_files("maps/decoupling", {"decoupling": means}, domain)
    return Section("The graph", exhibits, [_READING]), files


def _spectrum(spectrum: Arrays, subject: str) -> Exhibit:
    count = np.count_nonzero(spectrum["energy"])
    energy, shuffled = spectrum["energy"][:count], spectrum["shuffled"][:, :count]
    figure, numbers = canvas(1.9), np.arange(count) + 1
    each, summed = figure.subplots(1, 2)
    shares = [100 * e.cumsum(axis=-1) / e.sum(axis=-1, keepdims=True) for e in (energy, shuffled)]
    for axes, (real, null) in ((each, (energy, shuffled)), (summed, shares)):
        band = axes.fill_between(
            numbers, null.min(axis=0), null.max(axis=0), color="#bbbbbb", lw=0.5
        )
        (line,) = axes.plot(numbers, real, color=BLUE, linewidth=0.8)
    each.set(xscale="log", yscale="log", xlabel="Mode (smooth to rough)", ylabel="Energy")
    for axis in (each.xaxis, each.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
    summed.set(xlabel="Smoothest modes", ylabel="Share of energy (%)", ylim=(0, 100))
    summed.axhline(50, color=GREY, linestyle="--", linewidth=0.5)
    figure.legend(
        [line, band], ["The graph", "Shuffled graphs"], loc="outside upper center", ncols=2
    )
    usual = np.median(list(map(halving_cutoff, shuffled)))
    caption = (
        f"{subject} Half of the energy lies in {halving_cutoff(energy)} of {count} modes, against "
        f"{usual:.0f} on shuffled graphs. The band is the range of {SHUFFLES} of those."
    )
    return Exhibit("graph_spectrum", "The graph power spectrum", caption, figure)


def _modes(domain: Domain, modes: Array, subject: str) -> list[Exhibit]:
    modes = modes[:, modes.any(axis=0)]
    caption = (
        f"{subject}: its smoothest modes. Red and blue are opposite signs; which is arbitrary."
    )
    if not can_be_drawn(domain):
        scaled = (modes / np.abs(modes).max(axis=0)).T
        maps = {
            f"Mode {n}": BrainMap(domain, mode, "value", "") for n, mode in enumerate(scaled, 1)
        }
        return [overview(maps, "graph_modes", caption)] if domain.network_names[1:] else []
    n_rows = (modes.shape[1] + 1) // 2
    figure = Figure((WIDTH, 0.85 * n_rows))
    for number, mode in enumerate(modes.T):
        row, column = divmod(number, 2)
        left, bottom = 0.01 + column / 2, 1 - (row + 1) / n_rows
        draw_on_brain(figure, (left, bottom, 0.48, 0.85 / n_rows), domain, mode, small=True)
        figure.text(left + 0.24, bottom + 0.86 / n_rows, f"Mode {number + 1}", ha="center")
    return [Exhibit("graph_modes", "The first modes", caption, figure)]


def _decoupling(found: BrainMap) -> list[Exhibit]:
    domain = found.domain
    exhibits = [on_the_brain(found, "decoupling")] if can_be_drawn(domain) else []
    if len(domain.network_names) < 2:
        return [*exhibits, node_bars(found, "decoupling")]
    order = np.argsort(found.network_means, kind="stable")
    figure = canvas(0.6 + 0.19 * len(order))
    axes = figure.subplots()
    for row, code in enumerate(order):
        own = found.values[domain.network_codes == code]
        heights = row + 0.5 * (np.arange(len(own)) * 0.618 % 1 - 0.5)
        axes.scatter(own, heights, 5, colour(int(code)), alpha=0.7, linewidths=0)
        axes.vlines(found.network_means[code], row - 0.4, row + 0.4, "black", linewidth=1)
    axes.axvline(0, color=GREY, linestyle="--", linewidth=0.5)
    axes.set_yticks(range(len(order)), [short(domain.network_names[code], 24) for code in order])
    axes.set(xlabel="Decoupling index (log2)", ylim=(-0.6, len(order) - 0.4))
    axes.tick_params("y", length=0)
    caption = f"{found.subject} Each dot is a region, and each line a network's mean."
    return [*exhibits, Exhibit("decoupling_networks", "Decoupling by network", caption, figure)]
