"""What `explain` prints: its finding, its tables and its methods."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any

import pandas as pd

from graphfmri.commands.explain.explanation import Explanation
from graphfmri.errors import counted, plural
from graphfmri.inference.chance import SIGNIFICANT, beats_chance
from graphfmri.inference.statistics import compare
from graphfmri.numerics.groups import is_constant_within
from graphfmri.report.tables.table_formats import Table, Tables
from graphfmri.report.text import wording
from graphfmri.report.text.display_names import Labels

_LISTED = 10
_ROBUST_ERRORS = (
    "Bell RM, McCaffrey DF (2002). Bias reduction in standard errors for linear regression with "
    "multi-stage samples. Survey Methodology 28, 169-181."
)
_WILD_BOOTSTRAP = (
    "Cameron AC, Gelbach JB, Miller DL (2008). Bootstrap-based improvements for inference with "
    "clustered errors. Review of Economics and Statistics 90, 414-427."
)
_PERMUTED_RESIDUALS = (
    "Freedman D, Lane D (1983). A nonstochastic interpretation of reported significance levels. "
    "Journal of Business and Economic Statistics 1, 292-298."
)
_CONNECTED_SETS = (
    "Zalesky A, Fornito A, Bullmore ET (2010). Network-based statistic: identifying differences in "
    "brain networks. NeuroImage 53, 1197-1207."
)
_NETWORK_MEANS = (
    "Noble S, Scheinost D (2020). The constrained network-based statistic: a new level of "
    "inference for neuroimaging. MICCAI."
)
Cell = Callable[[Any], str]


@dataclass
class ExplainText:
    found: Explanation
    frames: dict[str, pd.DataFrame]

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.found.analysis.plan)

    @property
    def of_edges(self) -> bool:
        return self.found.tests.layout.of == "edges"

    @property
    def noun(self) -> str:
        return "edge" if self.of_edges else self.found.arm.places.noun

    @property
    def _has_networks(self) -> bool:
        return len(self.frames["networks"]) > 0

    @property
    def _permutes_residuals(self) -> bool:
        return self.found.tests.contrasts.contrasts[0].orders is not None

    def direction(self, name: str, negative: bool = False) -> str:
        """What a positive t means, or a negative one, for a tested class or for the target."""
        if not name:
            return f"{'falls' if negative else 'rises'} with {self.labels.target}"
        tested = self.labels.of_class(name)
        others = [label for label in self.labels.classes if label != tested]
        against = others[0] if len(others) == 1 else "the other classes"
        return f"is {'lower' if negative else 'higher'} in {tested} than in {against}"

    @cached_property
    def features(self) -> pd.DataFrame:
        """Without a matrix's diagonal, which is no edge."""
        effects = self.frames["effects"].dropna(subset="t")
        return effects[effects["region"] != effects["other_region"]]

    def finding(self) -> str:
        if self.found.tests.effects.smallest_p_value > SIGNIFICANT:
            return " ".join(self._too_few())
        frames, variant = self.frames, f"{self.found.arm.features.method.method} features"
        families = {
            f"single {self.noun}": (self.features, ["region", "other_region"]),
            "connected set": (frames["components"], ["component"]),
            "network" + " pair" * self.of_edges: (frames["networks"], ["network", "other_network"]),
        }
        counts = {
            noun: len(frame[frame["p_familywise"] <= SIGNIFICANT].drop_duplicates(names))
            for noun, (frame, names) in families.items()
        }
        said = f"no {self.noun} or group of {plural(self.noun)} is"
        if findings := [counted(count, noun) for noun, count in counts.items() if count]:
            listed = " and ".join(filter(None, [", ".join(findings[:-1]), findings[-1]]))
            said = f"{listed} {'is' if sum(counts.values()) == 1 else 'are'}"
        first = f"After correction, {said} associated with {self.labels.target} ({variant})."
        best = (
            frames["global_effects"]
            .sort_values(["p_familywise", "share"], ascending=[True, False])
            .iloc[0]
        )
        if not best["p_familywise"] <= SIGNIFICANT:
            return f"{first} There is no clear global shift of all {plural(self.noun)}."
        where = f" ({best['layer']})" * (len(self.found.tests.layout.layers) > 1)
        moves = self.direction(best["class"], negative=best["t"] < 0)
        return (
            f"{first} The mean of all {plural(self.noun)}{where} {moves} (p = "
            f"{wording.p_value(best['p_familywise'])}), and that shift is {best['share']:.0%} of "
            "the pattern."
        )

    def tables(self) -> Tables:
        plan, frames = self.found.analysis.plan, self.frames
        p_value = {"Family-wise p": lambda row: wording.p_value(row["p_familywise"])}
        t_value = {"t": lambda row: f"{row['t']:+.2f}"}
        strongest = self.features.sort_values("t", key=abs, ascending=False)
        places = _texts("region", "other_region") if self.of_edges else _texts("region")
        if self.found.arm.places.networks:
            places["Network" + "s" * self.of_edges] = _pair
        if not self.of_edges and "x" in strongest:
            places["x, y, z"] = lambda row: ", ".join(f"{row[axis]:.0f}" for axis in "xyz")
        fdr = {"FDR p": lambda row: wording.p_value(row["p_fdr"])}
        share = {"Share of the pattern": lambda row: f"{row['share']:.0%}"}
        size = {"Edges": lambda row: str(row["size"]), "Regions": lambda row: str(row["n_regions"])}
        effect = {"Mean t": lambda row: f"{row['effect']:+.2f}"}
        pairs = frames["networks"].sort_values(
            ["p_familywise", "effect"], key=lambda v: v if v.name == "p_familywise" else -v.abs()
        )
        tables = [
            self._table(
                f"The mean of all {plural(self.noun)}",
                frames["global_effects"].dropna().sort_values("t", key=abs, ascending=False),
                {},
                t_value | p_value | share,
            ),
            self._table(
                f"The strongest {plural(self.noun)}", strongest, places, t_value | fdr | p_value
            ),
            self._table(
                f"The largest connected sets of edges with |t| > {self.found.tests.threshold:g}",
                frames["components"][:5],
                _texts("sign", "hub"),
                size | p_value,
            ),
            self._table(
                "The strongest network pairs" if self.of_edges else "Networks",
                pairs.dropna(subset="effect"),
                {"Network" + "s" * self.of_edges: _pair},
                effect | p_value,
            ),
            self._lesions(),
        ]
        lead = [self.finding(), wording.describe_data(plan), *plan.studies[0].exclusions]
        return Tables(wording.title(plan), lead, [t for t in tables if t.rows], list(self.notes()))

    def _table(
        self, caption: str, frame: pd.DataFrame, names: dict[str, Cell], figures: dict[str, Any]
    ) -> Table:
        tests, shared = self.found.tests, dict[str, Cell]()
        if len(tests.contrasts.classes) > 1:
            shared["Class"] = lambda row: self.labels.of_class(row["class"])
        if len(tests.layout.layers) > 1:
            shared |= _texts("layer")
        cells = shared | names | figures
        rows = [[cell(row) for cell in cells.values()] for _, row in frame.head(_LISTED).iterrows()]
        return Table(caption, list(cells), rows, len(shared | names))

    def _lesions(self) -> Table:
        summary, rows = self.found.analysis.summary, []
        metric = summary.headline
        whole = summary.variants[0].scores["cv", metric.name]
        for network, entries in self.found.lesions.items():
            scores = {kind: entry.scores["cv", metric.name] for kind, entry in entries.items()}
            row = [network, *map(wording.with_interval, scores.values())]
            if "without" in scores:
                row.append(
                    wording.difference(compare(scores["without"], whole), metric, whole.value)
                )
            rows.append([*row, "", ""][:4])
        caption = (
            f"Cross-validated {metric.in_sentence} by network; of all, "
            f"{wording.with_interval(whole)}"
        )
        return Table(caption, ["Network", "Alone", "Without it", "Change"], rows, 1)

    def notes(self) -> Iterator[str]:
        found, tests = self.found, self.found.tests
        plan, summary = found.analysis.plan, found.analysis.summary
        first = tests.contrasts.classes[0]
        meaning = (
            self.direction(first)
            if len(tests.contrasts.classes) == 1
            else "is higher in that class than in the others"
        )
        yield (
            "These are tests of each feature's association with the target, and not of a model's "
            f"weights. A positive t means that the feature {meaning}."
        )
        yield from self._design()
        if tests.effects.smallest_p_value <= SIGNIFICANT:  # or else the finding says it
            yield from self._too_few()
        yield (
            "Each kind of test is corrected on its own, over all layers and classes. The p-value "
            "of a set or a network belongs to it as a whole, and to none of its members."
        )
        if len(plan.design.final.test):
            yield "The hold-out is not used."
        if not found.arm.places.networks and found.arm.places.noun == "region":
            yield "For networks, give `parcellation.names` a table with a column `network`."
        if found.lesions:
            ends = ", which are all edges with an end in it" * self.of_edges
            yield (
                f"Alone and without refer to a network's features{ends}. Larger networks have more "
                f"of them, and the intervals are not corrected. {wording.describe_validation(plan)}"
            )
        if found.lesions and not beats_chance(summary.variants[0], summary):
            yield (
                "The whole model's interval includes chance, so its networks' scores may be noise. "
                "`graphfmri run` with `permutations` has the more sensitive test."
            )

    def _statistic(self) -> Iterator[str]:
        tests = self.found.tests
        contrast = tests.contrasts.contrasts[0]
        scheme = tests.contrasts.exchangeability
        unit = scheme.unit_name
        beside = f", beside {', '.join(removed)}" if (removed := self.found.arm.removed) else ""
        person = "subject" if scheme.nests is None else unit
        within = f", with each {person}'s own mean removed" if scheme.lies_within_people else ""
        yield (
            f"A linear model was fitted to each feature{beside}{within}. Its t has a robust "
            f"standard error with the {unit} as the unit (Bell and McCaffrey 2002), and "
            f"{contrast.degrees_of_freedom:.3g} degrees of freedom."
        )
        if len(contrast.tested) < len(contrast.cells):
            yield "Samples that are not independent were averaged first."
        if not (scheme.lies_within_people or is_constant_within(scheme.target, scheme.people)):
            yield f"The target varies little within each {person}, and that part was not tested."
        yield (
            f"The null was a wild bootstrap (Cameron et al. 2008), which flipped the sign of each "
            f"{unit}'s residuals at random, {tests.permutations} times."
        )
        if self._permutes_residuals:
            alike = (
                " of like site and acquisition" if self.found.arm.design.dealt.kinds.any() else ""
            )
            yield (
                f"The residuals were also permuted as often between {plural(unit)}{alike} "
                "(Freedman and Lane 1983), and the larger p-value counts."
            )

    def _too_few(self) -> Iterator[str]:
        tests = self.found.tests
        n_units = min(contrast.n_informative for contrast in tests.contrasts.contrasts)
        unit = tests.contrasts.exchangeability.unit_name
        yield from wording.describe_smallest_p_value(tests.effects.smallest_p_value, n_units, unit)

    def _design(self) -> Iterator[str]:
        arm, tests = self.found.arm, self.found.tests
        yield from self._statistic()
        if tests.lacking.any():
            yield (
                "Where a sample lacks a region, its edges count as 0 and its activity as the "
                "others' mean, which weakens those tests. What most samples lack is not tested."
            )
        if arm.harmonisation:
            yield "The features were first harmonised by ComBat, without the target."
        if kept := [nuisance.name for nuisance in arm.design.kept]:
            yield f"Tied to the target, but NOT removed: {', '.join(kept)}."
        if arm.design.blank_regions:
            yield (
                f"{counted(len(arm.design.blank_regions), 'region')} that some samples lack were "
                "left out."
            )

    def methods(self) -> str:
        tests = self.found.tests
        sentences = [
            *self._design(),
            f"Family-wise p-values of single {plural(self.noun)} compare with the largest |t| of "
            "each draw. The false discovery rate is Benjamini and Hochberg's, on p-values from the "
            "t distribution or from all features' draws together, whichever was larger.",
        ]
        if self.of_edges:
            sentences.append(
                f"Connected sets of edges with |t| above {tests.threshold:g}, each sign apart, "
                "were compared with the largest of each draw (Zalesky et al. 2010)."
            )
        if self._has_networks:
            sentences.append(
                "Mean t values by network were standardised by their own nulls, and compared with "
                "the largest of each draw (Noble and Scheinost 2020)."
            )
        return " ".join(sentences)

    def citations(self) -> list[str]:
        """Return the references of `methods`."""
        cited = [_ROBUST_ERRORS, _WILD_BOOTSTRAP]
        if self._permutes_residuals:
            cited.append(_PERMUTED_RESIDUALS)
        if self.of_edges:
            cited.append(_CONNECTED_SETS)
        if self._has_networks:
            cited.append(_NETWORK_MEANS)
        return cited


def _texts(*names: str) -> dict[str, Cell]:
    return {name.replace("_", " ").capitalize(): itemgetter(name) for name in names}


def _pair(row: Any) -> str:
    return " – ".join(filter(None, [row["network"], row["other_network"]]))
