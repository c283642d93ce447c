"""What `explain` found, as data frames; and the names of a variant's features."""

import numpy as np
import pandas as pd

from graphfmri.commands.explain.explanation import Explanation
from graphfmri.data.study.study import Study
from graphfmri.data.table.columns import optional_column
from graphfmri.inference.effects import global_share
from graphfmri.inference.statistics import compare
from graphfmri.methods.features.features import Features
from graphfmri.report.text.feature_names import feature_frame, named_feature_frame


def export_frames(study: Study, features: Features, n_columns: int) -> dict[str, pd.DataFrame]:
    """`samples` and `columns`, in the order of the exported matrix."""
    samples = study.quality.query("left_out == ''").drop(columns="left_out").reset_index(drop=True)
    own = [
        name
        for name in study.table
        if not optional_column(samples, name) or name == study.target_name
    ]
    samples = pd.concat([samples.drop(columns=own, errors="ignore"), study.table[own]], axis=1)
    if features.layout is None:
        names = [f"{features.method.method} {number + 1}" for number in range(n_columns)]
        return {"samples": samples, "columns": pd.DataFrame({"name": names})}
    columns = named_feature_frame(features.layout, features.layout.places(study.domain))
    return {"samples": samples, "columns": columns}


def explain_frames(found: Explanation) -> dict[str, pd.DataFrame]:
    effects = _effects(found)
    return {
        "effects": effects,
        "components": _components(found, effects),
        "networks": _networks(found),
        "global_effects": _global_effects(found),
    }


def _effects(found: Explanation) -> pd.DataFrame:
    tests, effects = found.tests, found.tests.effects
    places = feature_frame(tests.layout, found.arm.places)
    frame = pd.concat([places] * len(effects.t), ignore_index=True)
    frame.insert(5, "class", np.repeat(tests.contrasts.classes, len(places)))
    for position, name in enumerate(("t", "p_value", "p_fdr", "p_familywise"), 6):
        frame.insert(position, name, getattr(effects, name).ravel())
    frame.insert(
        10, "component", pd.Series(effects.component.ravel(), dtype="Int64").replace(0, None)
    )
    frame.insert(11, "share_lacking", np.tile(tests.lacking, len(effects.t)))
    return frame


def _components(found: Explanation, effects: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for number, edges in effects.groupby("component"):
        degrees = pd.concat([edges["region"], edges["other_region"]]).value_counts()
        first, p_value = edges.iloc[0], found.tests.effects.component_p[number - 1]
        sign = "positive" if first["t"] > 0 else "negative"
        rows.append(
            (
                number,
                first["layer"],
                first["class"],
                sign,
                len(edges),
                len(degrees),
                degrees.index[0],
                p_value,
            )
        )
    names = ["component", "layer", "class", "sign", "size", "n_regions", "hub", "p_familywise"]
    return pd.DataFrame(rows, columns=names)


def _networks(found: Explanation) -> pd.DataFrame:
    """A network's scores stand in the rows that have it alone, or twice."""
    tests, effects, names = found.tests, found.tests.effects, found.arm.places.network_names
    summary, rows = found.analysis.summary, []
    key, lesions = ("cv", summary.headline.name), dict[str, dict[str, object]]()
    whole = summary.variants[0].scores[key]
    for network, entries in found.lesions.items():
        lesions[network] = own = {"metric": key[1], "score_whole": whole.value}
        for kind, entry in entries.items():
            name, score = f"score_{kind}", entry.scores[key]
            own[name], own[f"{name}_low"], own[f"{name}_high"] = score.value, *score.interval
        if "without" in entries:
            change = compare(entries["without"].scores[key], whole)
            own["change_low"], own["change_high"] = change.ci_low, change.ci_high
    for (contrast, layer, pair), effect in np.ndenumerate(effects.pair_t):
        first, second = (names[code] for code in effects.pairs[pair])
        row = {
            "network": first,
            "other_network": second if tests.layout.of == "edges" else "",
            "layer": tests.layout.layers[layer],
            "class": tests.contrasts.classes[contrast],
            "effect": effect,
            "p_familywise": effects.pair_p[contrast, layer, pair],
        }
        rows.append(row | (lesions.get(first, {}) if first == second else {}))
    columns = ["network", "other_network", "layer", "class", "effect", "p_familywise"]
    columns += ["metric", "score_whole", "score_alone", "score_without"]
    columns += [
        f"{name}_{side}"
        for name in ("score_alone", "score_without", "change")
        for side in ("low", "high")
    ]
    return pd.DataFrame(rows, columns=columns)


def _global_effects(found: Explanation) -> pd.DataFrame:
    tests, effects = found.tests, found.tests.effects
    first, second = tests.layout.ends(len(found.arm.places))
    counted = (first != second) | (tests.layout.of == "nodes")
    return pd.DataFrame(
        {
            "layer": tests.layout.layers[layer],
            "class": tests.contrasts.classes[contrast],
            "t": t,
            "p_familywise": effects.global_p[contrast, layer],
            "share": global_share(effects.t[contrast, layer, counted]),
        }
        for (contrast, layer), t in np.ndenumerate(effects.global_t)
    )
