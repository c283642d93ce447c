"""What `explain` prints: its finding, its tables, and the notes under them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any

import pandas as pd

from graphfmri.commands.explain.design_notes import describe_design, describe_design_briefly
from graphfmri.commands.explain.explanation import Explanation, Tests
from graphfmri.errors import counted, list_in_words, plural
from graphfmri.inference.chance import beats_chance
from graphfmri.inference.comparisons import compare
from graphfmri.inference.p_values import SIGNIFICANT
from graphfmri.report.tables.table_formats import TERMINAL_WIDTH, Table, Tables, text_width
from graphfmri.report.text import number_formats, wording
from graphfmri.report.text.display_names import Labels

# The CSV files have all rows. These many are printed.
_MOST_ROWS = 10
_MOST_SETS = 5
_WITHOUT_HOLDOUT = "The hold-out is not used."

Columns = dict[str, Callable[[Any], str]]
"""By its heading, the function that writes a column's cell from a row of a frame."""

_T_COLUMN: Columns = {"t": lambda row: f"{row['t']:+.2f}"}
_P_COLUMN: Columns = {"Family-wise p": lambda row: number_formats.p_value(row["p_familywise"])}


@dataclass
class ExplainText:
    """The words for one explanation."""

    explanation: Explanation
    frames: dict[str, pd.DataFrame]
    """Those of `explain_frames`."""

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.explanation.analysis.plan)

    @property
    def _tests(self) -> Tests:
        return self.explanation.tests

    @property
    def _can_be_significant(self) -> bool:
        """Whether there are enough units and draws for any p-value to reach the level."""
        return self._tests.effects.smallest_p_value <= SIGNIFICANT

    @cached_property
    def _single_features(self) -> pd.DataFrame:
        """The rows of `effects` that were tested, without a matrix's diagonal, which is no edge."""
        effects = self.frames["effects"].dropna(subset="t")
        return effects[effects["region"] != effects["other_region"]]

    def direction(self, class_name: str, negative: bool = False) -> str:
        """Return what a positive t says of a feature, or a negative one.

        For a class that is `is higher in autism than in control`. For a quantity, whose
        `class_name` is empty, it is `rises with age`.
        """
        if not class_name:
            return f"{'falls' if negative else 'rises'} with {self.labels.target}"
        tested = self.labels.of_class(class_name)
        others = [label for label in self.labels.classes if label != tested]
        against = others[0] if len(others) == 1 else "the other classes"
        return f"is {'lower' if negative else 'higher'} in {tested} than in {against}"

    def finding(self) -> str:
        """Return the opening sentences: what survives correction, or why nothing can."""
        if not self._can_be_significant:
            return " ".join(self._describe_smallest_p_value())
        return f"{self._describe_survivors()} {self._describe_global_shift()}"

    def _describe_survivors(self) -> str:
        noun = self.explanation.noun
        network_noun = "network pair" if self.explanation.of_edges else "network"
        counts = {
            f"single {noun}": _count_survivors(self._single_features, ["region", "other_region"]),
            "connected set": _count_survivors(self.frames["components"], ["component"]),
            network_noun: _count_survivors(self.frames["networks"], ["network", "other_network"]),
        }
        findings = [counted(count, name) for name, count in counts.items() if count]
        subject = list_in_words(findings or [f"no {noun} or group of {plural(noun)}"])
        verb = "are" if sum(counts.values()) > 1 else "is"
        return (
            f"After family-wise correction, {subject} {verb} associated with {self.labels.target} "
            f"({self._which_features()})."
        )

    def _which_features(self) -> str:
        """Return the variant's name if the config has others, or else its features' method."""
        arm = self.explanation.arm
        if len(self.explanation.analysis.plan.config.all_variants) > 1:
            return f"in the variant '{self.labels.variant(arm.name)}'"
        return f"{arm.features.method.method} features"

    def _describe_global_shift(self) -> str:
        """Return a sentence on the class and layer whose mean feature has the smallest p-value."""
        nouns = plural(self.explanation.noun)
        ranked = self.frames["global_effects"].sort_values(
            ["p_familywise", "share"], ascending=[True, False]
        )
        best = ranked.iloc[0]
        if not best["p_familywise"] <= SIGNIFICANT:  # which is also so if it is NaN
            return f"The mean of all {nouns} shows no significant effect."
        in_layer = f" ({best['layer']})" if len(self._tests.layout.layers) > 1 else ""
        direction = self.direction(best["class"], negative=best["t"] < 0)
        p_value = number_formats.p_equals(best["p_familywise"])
        sentence = f"The mean of all {nouns}{in_layer} {direction} ({p_value})."
        if best["share"] > 0.5:
            sentence += f" That common shift makes up most of the pattern ({best['share']:.0%})."
        return sentence

    def _describe_smallest_p_value(self) -> Iterator[str]:
        """Yield a warning if the design allows no small p-value."""
        tests = self._tests
        n_units = min(contrast.n_informative for contrast in tests.contrasts.contrasts)
        unit = tests.contrasts.exchangeability.unit_name
        yield from wording.describe_smallest_p_value(
            tests.effects.smallest_p_value, tests.permutations, n_units, unit
        )

    def tables(self) -> Tables:
        """Return all of `table.md`, in which no table is empty."""
        plan = self.explanation.analysis.plan
        tables = [
            self._global_table(),
            self._feature_table(),
            self._set_table(),
            self._network_table(),
            self._lesion_table(),
        ]
        return Tables(
            title=wording.title(plan),
            finding=[self.finding()],
            lead=[wording.describe_data(plan), *plan.studies[0].exclusions],
            tables=[table for table in tables if table.rows],
            notes=list(self._notes()),
        )

    def brief(self) -> Tables:
        """Return what the terminal shows: the finding, one table, and what to know about it."""
        plan = self.explanation.analysis.plan
        table = self._main_table()
        notes = [self._describe_t(), *describe_design_briefly(self.explanation)]
        if self._can_be_significant:  # or else the finding says it
            notes += self._describe_smallest_p_value()
        if len(plan.design.final.test):
            notes.append(_WITHOUT_HOLDOUT)
        return Tables(
            title=wording.title(plan),
            finding=[self.finding()],
            lead=[wording.describe_data(plan), *plan.studies[0].exclusions],
            tables=[table] if table.rows else [],
            notes=notes,
        )

    def _main_table(self) -> Table:
        """Return the single features; or if none survives, the networks or sets that do."""
        if not _count_survivors(self._single_features, ["region", "other_region"]):
            if _count_survivors(self.frames["networks"], ["network", "other_network"]):
                return self._network_table()
            if _count_survivors(self.frames["components"], ["component"]):
                return self._set_table()
        table = self._feature_table()
        if text_width(table) > TERMINAL_WIDTH:
            return self._feature_table(with_places=False)
        return table

    def _global_table(self) -> Table:
        share_column: Columns = {"Share of the pattern": lambda row: f"{row['share']:.0%}"}
        return self._table(
            f"The mean of all {plural(self.explanation.noun)}",
            _strongest_first(self.frames["global_effects"].dropna()),
            names={},
            figures=_T_COLUMN | _P_COLUMN | share_column,
        )

    def _feature_table(self, with_places: bool = True) -> Table:
        features = _strongest_first(self._single_features)
        of_edges = self.explanation.of_edges
        names = _text_columns("region", "other_region") if of_edges else _text_columns("region")
        if with_places and self.explanation.arm.places.networks:
            names |= self._network_column()
        if with_places and not of_edges and "x" in features:
            names["x, y, z"] = lambda row: ", ".join(f"{row[axis]:z.0f}" for axis in "xyz")
        fdr_column: Columns = {"FDR p": lambda row: number_formats.p_value(row["p_fdr"])}
        return self._table(
            f"The strongest {plural(self.explanation.noun)}",
            features,
            names=names,
            figures=_T_COLUMN | fdr_column | _P_COLUMN,
        )

    def _set_table(self) -> Table:
        size_columns: Columns = {
            "Edges": lambda row: str(row["size"]),
            "Regions": lambda row: str(row["n_regions"]),
        }
        return self._table(
            f"The largest connected sets of edges with |t| > {self._tests.threshold:g}",
            self.frames["components"].head(_MOST_SETS),
            names=_text_columns("sign") | {"Region with most edges": itemgetter("hub")},
            figures=size_columns | _P_COLUMN,
        )

    def _network_table(self) -> Table:
        networks = self.frames["networks"].dropna(subset="effect")
        ranked = networks.assign(strength=networks["effect"].abs()).sort_values(
            ["p_familywise", "strength"], ascending=[True, False]
        )
        effect_column: Columns = {"Mean t": lambda row: f"{row['effect']:+.2f}"}
        return self._table(
            "The strongest network pairs" if self.explanation.of_edges else "Networks",
            ranked,
            names=self._network_column(),
            figures=effect_column | _P_COLUMN,
        )

    def _network_column(self) -> Columns:
        if self.explanation.of_edges:
            return {"Networks": _network_pair}
        return {"Network": itemgetter("network")}

    def _table(self, caption: str, frame: pd.DataFrame, names: Columns, figures: Columns) -> Table:
        """Return the first rows of `frame`, led by their class and layer if there are several."""
        label_columns: Columns = {}
        if len(self._tests.contrasts.classes) > 1:
            label_columns["Class"] = lambda row: self.labels.of_class(row["class"])
        if len(self._tests.layout.layers) > 1:
            label_columns |= _text_columns("layer")
        label_columns |= names
        columns = label_columns | figures
        rows = [
            [write_cell(row) for write_cell in columns.values()]
            for _, row in frame.head(_MOST_ROWS).iterrows()
        ]
        return Table(caption, header=list(columns), rows=rows, n_labels=len(label_columns))

    def _lesion_table(self) -> Table:
        summary = self.explanation.analysis.summary
        metric = summary.headline
        key = ("cv", metric.name)
        whole = summary.variants[0].scores[key]
        rows = []
        for network, entries in self.explanation.lesions.items():
            row = [network, number_formats.with_interval(entries["alone"].scores[key])]
            if "without" in entries:
                without = entries["without"].scores[key]
                change = number_formats.difference(compare(without, whole), metric, whole.value)
                row += [number_formats.with_interval(without), change]
            else:  # every edge has an end in this network
                row += ["", ""]
            rows.append(row)
        caption = (
            f"Cross-validated {metric.in_sentence} by network; of all, "
            f"{number_formats.with_interval(whole)}"
        )
        header = ["Network", "Alone", "Without it", "Change"]
        return Table(caption, header=header, rows=rows, n_labels=1)

    def _describe_t(self) -> str:
        classes = self._tests.contrasts.classes
        if len(classes) == 1:
            meaning = self.direction(classes[0])
        else:
            meaning = "is higher in that class than in the others"
        return (
            f"A positive t means that the feature {meaning}. These are tests of each feature's "
            "association with the target, and not of a model's weights."
        )

    def _notes(self) -> Iterator[str]:
        """Yield the notes under the tables: what was tested, and how to read it."""
        places = self.explanation.arm.places
        yield self._describe_t()
        if self._global_table().rows:
            yield (
                "'Share of the pattern' says how much of the effect is one shift common to all "
                "features. At 100% they all have the same t, and at 0% their mean t is 0."
            )
        yield from describe_design(self.explanation)
        if self._can_be_significant:  # or else the finding says it
            yield from self._describe_smallest_p_value()
        yield (
            "Each table is corrected for all of its own tests. A significant set or network does "
            "not show that any one of its members is significant."
        )
        if len(self.explanation.analysis.plan.design.final.test):
            yield _WITHOUT_HOLDOUT
        if not places.networks and places.noun == "region":
            yield (
                "For networks, give `parcellation.names` a table with a column `network`, or for "
                "an atlas in MNI space set `parcellation.networks: schaefer`, which downloads "
                "Schaefer's atlas."
            )
        if places.networks_from:
            yield places.network_remark.strip()
        if self.explanation.lesions:
            yield from self._notes_on_lesions()

    def _notes_on_lesions(self) -> Iterator[str]:
        validation = wording.describe_validation(self.explanation.analysis.plan)
        summary = self.explanation.analysis.summary
        which_edges = ", which are all edges that touch it" if self.explanation.of_edges else ""
        yield (
            f"'Alone' is the score from only a network's features{which_edges}, and 'Without it' "
            "is the score from all the others. Larger networks have more features, and the "
            f"intervals are not corrected for the number of networks. {validation}"
        )
        if self.explanation.arm.centring:
            yield "Those scores are relative to the same person's other samples."
        if not beats_chance(summary.variants[0], summary):
            yield (
                "The whole model's interval includes chance, so its networks' scores may be noise. "
                "`graphfmri run` with `permutations` has the more sensitive test."
            )


def _count_survivors(frame: pd.DataFrame, identifying: list[str]) -> int:
    """Return how many things survive correction. One counts once over its classes and layers."""
    survivors = frame[frame["p_familywise"] <= SIGNIFICANT]
    return len(survivors.drop_duplicates(identifying))


def _strongest_first(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.sort_values("t", key=abs, ascending=False)


def _text_columns(*names: str) -> Columns:
    """Return columns that show a frame's texts as they are: `other_region` as `Other region`."""
    return {name.replace("_", " ").capitalize(): itemgetter(name) for name in names}


def _network_pair(row: Any) -> str:
    return " – ".join(name for name in (row["network"], row["other_network"]) if name)
