"""The text of each cell that holds a score or a test, with its marks and footnotes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphfmri.inference.entry import Entry
from graphfmri.inference.metrics import Metric
from graphfmri.inference.p_values import SIGNIFICANT
from graphfmri.inference.summary import Summary
from graphfmri.plan.plan import Plan
from graphfmri.report.tables.variant_columns import ABSENT
from graphfmri.report.text import number_formats


@dataclass(frozen=True, eq=False)
class ScoreCells:
    """The cells of one run's tables. Each method takes the entry whose row it is."""

    plan: Plan
    summary: Summary
    metrics: list[Metric]
    """Those that are shown. The first one's cells carry the footnotes' numbers."""

    def marked_score(self, entry: Entry, metric: Metric, split: str) -> str:
        """Return a score and its interval, as in `81.0% [70.2, 88.9] * † (1)`.

        * beats the permutations, † differs from the baseline variant, and (1) is a footnote.
        """
        if stand_in := self._stand_in(entry, metric):
            return stand_in
        text = number_formats.with_interval(entry.scores[split, metric.name])
        _, p_familywise = entry.p_values.get((split, metric.name), (1, 1))
        # Permutations keep the ties that a control scores by, so its p-value would mislead.
        if p_familywise <= SIGNIFICANT and entry not in self.summary.controls:
            text += " *"
        if entry.comparisons:
            _, p_holm = entry.comparisons[split, metric.name]
            if p_holm <= SIGNIFICANT:
                text += " †"
        return text + self._footnote_marks(entry, metric)

    def footnoted_score(self, entry: Entry, metric: Metric, split: str) -> str:
        """Return `marked_score` without * and †, for a table that has the p-values themselves."""
        if stand_in := self._stand_in(entry, metric):
            return stand_in
        text = number_formats.with_interval(entry.scores[split, metric.name])
        return text + self._footnote_marks(entry, metric)

    def _stand_in(self, entry: Entry, metric: Metric) -> str:
        """Return what a cell shows in place of a score that would mislead, or else nothing."""
        if not self.summary.can_be_compared(entry, metric):
            return ABSENT
        return number_formats.NO_INFORMATION if entry.is_uninformative else ""

    def _footnote_marks(self, entry: Entry, metric: Metric) -> str:
        if metric is not self.metrics[0]:
            return ""
        numbers = [self._footnotes.index(text) + 1 for text in self._footnotes_of(entry)]
        return "".join(f" ({number})" for number in numbers)

    def fold_mean(self, entry: Entry, metric: Metric) -> str:
        """Return the mean of the folds' own scores, ± its standard error where there is one."""
        if stand_in := self._stand_in(entry, metric):
            return stand_in
        mean, standard_error = entry.fold_mean_and_error(("cv", metric.name))
        text = number_formats.number_with_unit(mean, metric)
        if np.isfinite(standard_error):
            text += f" ± {number_formats.number(standard_error, metric, like=mean)}"
        return text

    def holdout_score(self, entry: Entry, metric: Metric) -> str:
        """Return the hold-out score, without its interval."""
        if stand_in := self._stand_in(entry, metric):
            return stand_in
        return number_formats.number_with_unit(entry.scores["test", metric.name].value, metric)

    def times_chosen(self, entry: Entry) -> str:
        """Return in how many folds `selected` chose the variant, as in `3/5`."""
        selected = self.summary.selected
        if selected is None or entry is selected:
            return ""
        return f"{self.summary.times_chosen[entry.name]}/{len(selected.on('cv'))}"

    def p_value(self, entry: Entry, metric: Metric, split: str, familywise: bool) -> str:
        """Return the permutation p-value, by itself or allowing for all variants."""
        if entry in self.summary.controls:
            return ""
        uncorrected, corrected = entry.p_values.get((split, metric.name), (np.nan, np.nan))
        return number_formats.p_value(corrected if familywise else uncorrected)

    def difference(
        self, entry: Entry, metric: Metric, split: str, with_interval: bool = True
    ) -> str:
        """Return the paired difference from the baseline variant."""
        if entry is self.summary.baseline_variant:
            return "baseline"
        if not entry.comparisons:
            return ""
        comparison, _ = entry.comparisons[split, metric.name]
        like = entry.scores[split, metric.name].value
        if with_interval:
            return number_formats.difference(comparison, metric, like)
        return number_formats.number(comparison.difference, metric, like, signed=True)

    def holm_p_value(self, entry: Entry, metric: Metric, split: str) -> str:
        """Return the corrected p-value of that difference."""
        if not entry.comparisons:
            return ""
        _, p_holm = entry.comparisons[split, metric.name]
        return number_formats.p_value(p_holm)

    def shuffled_scores(self, entry: Entry, metric: Metric, split: str) -> str:
        """Return the mean and the range of the scores on shuffled graphs."""
        if not entry.shuffled:
            return ""
        scores = entry.shuffled[split, metric.name]
        mean = scores.mean()
        low = number_formats.number(scores.min(), metric, like=mean)
        high = number_formats.number(scores.max(), metric, like=mean)
        return f"{number_formats.number_with_unit(mean, metric)} ({low} to {high})"

    def shuffled_mean(self, entry: Entry, metric: Metric, split: str) -> str:
        """Return the mean of the scores on shuffled graphs."""
        if not entry.shuffled:
            return ""
        return number_formats.number_with_unit(entry.shuffled[split, metric.name].mean(), metric)

    def graph_p_value(self, entry: Entry, metric: Metric, split: str) -> str:
        """Return the real graph's rank among the shuffled ones, as a p-value."""
        if not entry.shuffled:
            return ""
        return number_formats.p_value(entry.shuffle_p_value(metric, split))

    def numbered_footnotes(self, shown: list[Entry]) -> list[str]:
        """Return every footnote, after its number if any of the `shown` entries has that mark."""
        marked = {text for entry in shown for text in self._footnotes_of(entry)}
        return [
            f"({number}) {text}" if text in marked else f"For a variant that is not shown: {text}"
            for number, text in enumerate(self._footnotes, 1)
        ]

    @cached_property
    def _footnotes(self) -> list[str]:
        """Every row's footnotes once, in the order in which they are numbered from 1."""
        entries = [*self.summary.entries, *self.summary.controls]
        return list(dict.fromkeys(text for entry in entries for text in self._footnotes_of(entry)))

    def _footnotes_of(self, entry: Entry) -> list[str]:
        arm = entry.arm
        footnotes = []
        if arm and arm.role == "variant":
            footnotes += self.plan.footnotes(arm)
        if arm and arm.model.when_constant and _has_a_constant_fold(entry):
            reason = arm.model.when_constant
            footnotes.append(f"In some folds {reason}, so that all predictions were the same.")
        if not all(outcome.converged for outcome in entry.outcomes):
            footnotes.append("Some fits did not converge, though perhaps only during tuning.")
        return footnotes


def _has_a_constant_fold(entry: Entry) -> bool:
    """Return whether a fold's scores are all 0, as pooling leaves those of a constant model."""
    first_repeat = entry.pooled["cv"][0]
    return not all(first_repeat.scores[rows, 0].any() for rows in first_repeat.fold_rows)
