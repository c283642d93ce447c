"""What `explain` found, as data frames.

Each frame is written as the CSV file of its name. `docs/explain.md` describes their columns.
"""

import numpy as np
import pandas as pd

from graphfmri.commands.explain.explanation import Explanation
from graphfmri.inference.comparisons import compare
from graphfmri.inference.effects import global_share
from graphfmri.inference.entry import Entry
from graphfmri.inference.feature_places import counts_in_means
from graphfmri.inference.scores import Score
from graphfmri.report.text.feature_names import derived_column, feature_frame, with_plain_texts

# The files have these columns even if they have no rows.
_COMPONENT_COLUMNS = [
    "component", "layer", "class", "sign", "size", "n_regions", "hub", "p_familywise",
]  # fmt: skip
_NETWORK_COLUMNS = [
    "network", "other_network", "layer", "class", "effect", "p_familywise",
    "metric", "score_whole", "score_alone", "score_without",
    "score_alone_low", "score_alone_high", "score_without_low", "score_without_high",
    "change_low", "change_high",
]  # fmt: skip


def explain_frames(explanation: Explanation) -> dict[str, pd.DataFrame]:
    """Return a frame for each of the four families of tests."""
    effects = _effects(explanation)
    return {
        "effects": effects,
        "components": _components(explanation, effects),
        "networks": _networks(explanation),
        "global_effects": _global_effects(explanation),
    }


def _effects(explanation: Explanation) -> pd.DataFrame:
    """Return a row for each tested class and each feature."""
    tests = explanation.tests
    effects = tests.effects
    n_contrasts = len(effects.t)
    features = with_plain_texts(feature_frame(tests.layout, explanation.arm.places))
    frame = pd.concat([features] * n_contrasts, ignore_index=True)
    results = {
        "class": np.repeat(tests.contrasts.classes, len(features)),
        "t": effects.t.ravel(),
        "p_value": effects.p_value.ravel(),
        "p_fdr": effects.p_fdr.ravel(),
        "p_familywise": effects.p_familywise.ravel(),
        "component": pd.Series(effects.component.ravel(), dtype="Int64").replace(0, None),
        "share_lacking": np.tile(tests.share_lacking, n_contrasts),
    }
    after_names = list(frame.columns).index("layer") + 1  # and before any coordinates
    for position, (name, values) in enumerate(results.items(), start=after_names):
        frame.insert(position, name, values)
    return frame


def _components(explanation: Explanation, effects: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each connected set. Its hub is the region with the most edges in it."""
    rows = []
    for number, edges in effects.groupby("component"):
        degrees = pd.concat([edges["region"], edges["other_region"]]).value_counts()
        first_edge = edges.iloc[0]  # a set has one layer, one class and one sign
        rows.append(
            {
                "component": number,
                "layer": first_edge["layer"],
                "class": first_edge["class"],
                "sign": "positive" if first_edge["t"] > 0 else "negative",
                "size": len(edges),
                "n_regions": len(degrees),
                "hub": degrees.index[0],
                "p_familywise": explanation.tests.effects.component_p[number - 1],
            }
        )
    return pd.DataFrame(rows, columns=_COMPONENT_COLUMNS)


def _networks(explanation: Explanation) -> pd.DataFrame:
    """Return a row for each tested class, layer and pair of networks.

    A network's lesions stand in the rows that pair it with itself.
    """
    tests = explanation.tests
    effects = tests.effects
    names = explanation.arm.places.network_names
    summary = explanation.analysis.summary
    whole = summary.variants[0].scores["cv", summary.headline.name]
    lesion_cells = {
        network: _lesion_cells(entries, whole) for network, entries in explanation.lesions.items()
    }
    rows = []
    for (contrast, layer, pair), mean_t in np.ndenumerate(effects.pair_t):
        network, other_network = (names[code] for code in effects.pairs[pair])
        row = {
            "network": network,
            "other_network": other_network if explanation.of_edges else "",
            "layer": tests.layout.layers[layer],
            "class": tests.contrasts.classes[contrast],
            "effect": mean_t,
            "p_familywise": effects.pair_p[contrast, layer, pair],
        }
        if network == other_network:
            row |= lesion_cells.get(network, {})
        rows.append(row)
    frame = pd.DataFrame(rows, columns=_NETWORK_COLUMNS)
    return frame.assign(**derived_column(explanation.arm.places))


def _lesion_cells(entries: dict[str, Entry], whole: Score) -> dict[str, object]:
    """Return, by column, one network's scores alone and without it. `whole` is with all of them."""
    key = ("cv", whole.metric.name)
    cells: dict[str, object] = {"metric": whole.metric.name, "score_whole": whole.value}
    for mode, entry in entries.items():
        score = entry.scores[key]
        low, high = score.interval
        cells[f"score_{mode}"] = score.value
        cells[f"score_{mode}_low"] = low
        cells[f"score_{mode}_high"] = high
    if "without" in entries:
        change = compare(entries["without"].scores[key], whole)
        cells["change_low"] = change.ci_low
        cells["change_high"] = change.ci_high
    return cells


def _global_effects(explanation: Explanation) -> pd.DataFrame:
    """Return a row for each tested class and layer, with the test of the mean of its features."""
    tests = explanation.tests
    effects = tests.effects
    in_mean = counts_in_means(tests.layout, len(explanation.arm.places))
    return pd.DataFrame(
        {
            "layer": tests.layout.layers[layer],
            "class": tests.contrasts.classes[contrast],
            "t": t,
            "p_familywise": effects.global_p[contrast, layer],
            "share": global_share(effects.t[contrast, layer, in_mean]),
        }
        for (contrast, layer), t in np.ndenumerate(effects.global_t)
    )
