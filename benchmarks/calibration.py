"""How often the tests of `run` fire and its intervals cover, `make calibration`.

Simulated studies give false positives, power and coverage. Real scans with invented labels give
false positives and power where the usual tests fail; they need the test data in GRAPHFMRI_DATA.
"""

import re

import numpy as np

from benchmarks import added_value_studies, hard_designs, real_nulls
from benchmarks.error_rates import LEVEL, Judge, command_line, findings_of, row, seeds_of
from benchmarks.simulated_studies import HOLD_OUTS, LAYOUTS, SimulatedStudy
from graphfmri.inference.entry import Entry
from graphfmri.inference.intervals import ROUNDING
from graphfmri.inference.summary import add_comparisons, add_p_values
from graphfmri.validation.outcomes import selected_outcomes

# The numbers of null studies and of studies with an effect, for each design.
N_SIMULATED = 400, 200
N_HARD = 300, 50
N_ACQUISITION = 150, 15
N_ADDED_VALUE = 300, 100

PERMUTATIONS = 99
EFFECT = 1.0
HARD_EFFECT = 0.8
ADDED_EFFECT = 0.7
ADDED_REAL_EFFECT = 0.4
SELECTED_AMONG = 30
ACQUISITION_DESIGNS = [
    *("blocks", "lengths", "lengths_and_a_score", "censoring", "censoring_within_people"),
    *("coverage", "sites", "left_out", "twins"),
]
REAL_SIZE = {"people": 60, "every": 4}
REAL_METRICS = ("balanced_accuracy", "auc", "rmse", "pearson", "pearson_within")
TESTS = ["permutation", "family", "comparison"]


def simulated_study(layout, n_classes, seed, effect):
    """The findings of one study, by metric and name. Only its first variant has the effect."""
    study = SimulatedStudy(layout, n_classes, seed, PERMUTATIONS)
    first, truth = study.analyse("first", study.features(effect, with_fresh=True))
    noise, _ = study.analyse("noise", study.features(0))
    add_p_values([first, noise])
    add_comparisons([noise], first)
    findings = {}
    for key, score in first.scores.items():
        metric = key[1]
        low, high = score.interval
        findings[metric, "permutation"] = first.p_values[key].uncorrected <= LEVEL
        findings[metric, "family"] = (
            min(first.p_values[key].familywise, noise.p_values[key].familywise) <= LEVEL
        )
        findings[metric, "comparison"] = noise.comparisons[key][1] <= LEVEL
        findings[metric, "missed"] = (
            not low <= truth[metric] <= high if np.isfinite(low) else np.nan
        )
        findings[metric, "score"] = score.value
    if effect:
        features = study.features(effect, with_fresh=bool(layout.held_out))
        equal, equals_truth = study.analyse("equal", features, permuted=False)
        add_comparisons([equal], first)
        for (_, metric), (comparison, p_value) in equal.comparisons.items():
            if layout.held_out:
                # A hold-out compares two fitted models, which differ by the luck of their training.
                true_difference = equals_truth[metric] - truth[metric]
                findings[metric, "equals"] = _misses(comparison, true_difference)
            else:
                findings[metric, "equals"] = p_value <= LEVEL
    return findings


def _misses(comparison, truth):
    """Whether the interval of a difference leaves out the true one; NaN without an interval."""
    if not np.isfinite(comparison.ci_low + truth):
        return np.nan
    return not comparison.ci_low - ROUNDING <= truth <= comparison.ci_high + ROUNDING


def _findings(summary):
    """Those of a study of real scans, for its last variant."""
    variant = summary.variants[-1]
    findings = {}
    for metric in (metric.name for metric in variant.metrics if metric.name in REAL_METRICS):
        key = "cv", metric
        findings[metric, "permutation"] = variant.p_values[key].uncorrected <= LEVEL
        findings[metric, "family"] = (
            min(v.p_values[key].familywise for v in summary.variants) <= LEVEL
        )
        findings[metric, "comparison"] = variant.comparisons[key][1] <= LEVEL
        findings[metric, "score"] = variant.scores[key].value
    return findings


def hard_study(design, seed, effect):
    """All edges, against their mean alone."""
    changes = {"features": ["global_mean", "regions"], "baseline": {"features": "global_mean"}}
    return _findings(
        hard_designs.summary(design, seed, effect, permutations=PERMUTATIONS, **changes)
    )


def acquisition_study(design, seed, planted):
    """`multiband`, which is the most easily fooled, against `logarithm`."""
    multiband = {"method": "multiband", "weights": "equal"}  # for speed
    changes = {"features": ["logarithm", multiband], "baseline": {"features": "logarithm"}}
    with real_nulls.scratch() as folder:
        config = real_nulls.write_study(folder, design, seed, planted=planted, **REAL_SIZE)
        return _findings(real_nulls.summary_of(config | changes | {"permutations": PERMUTATIONS}))


def added_value_study(setting, seed, has_effect):
    """Whether the features seem to add to the covariates, and whether the interval missed."""
    if isinstance(setting, added_value_studies.RealDesign):
        effect = ADDED_REAL_EFFECT * has_effect
        by_metric = added_value_studies.added_value_in_real_scans(setting, seed, effect)
        truth = None
    else:
        study = added_value_studies.StudyWithCovariates(setting, seed, ADDED_EFFECT * has_effect)
        by_metric, truth = study.analyse()
    findings = {}
    for metric, added in by_metric.items():
        comparison = added.comparison
        findings[metric, "adds"] = comparison.p_value <= LEVEL
        findings[metric, "score"] = comparison.difference
        findings[metric, "missed"] = _misses(comparison, truth[metric]) if truth else np.nan
    return findings


def best_and_selected(seed, effect=0.0):
    """Accuracy of the best of 30 variants, and of choosing in the fold. Only one has the effect."""
    study = SimulatedStudy(LAYOUTS[0], 2, seed, 0, fresh=0)
    effects = [effect, *[0] * (SELECTED_AMONG - 1)]
    entries = [study.analyse(str(i), study.features(e))[0] for i, e in enumerate(effects)]
    outcomes = selected_outcomes({entry.name: entry.outcomes for entry in entries})
    selected = Entry("selected", outcomes, 2, study.metrics[:1])
    accuracies = [
        Entry(entry.name, entry.outcomes, 2, study.metrics[:1]).scores["cv", "accuracy"].value
        for entry in entries
    ]
    return {"best": max(accuracies), "selected": selected.scores["cv", "accuracy"].value}


SIMULATED = """\
# Calibration

Written by `make calibration`. [Statistics](../../docs/statistics.md#calibration) sums it up. Every
study is analysed with tuned ridge and 99 permutations, and tested at the 5% level. The tests show
**false positives / power** in per cent.

## Simulated studies

Each row has {0} null studies and {1} with an effect.

- Each variant has 200 features: ten shared factors plus noise, half of it the person's own. In an
  effect, one factor moves by one standard deviation for each of the target's. Sites shift each
  factor by 0.5 standard deviations, and the target by 0.5, or by 1 where they are called tied.
- Studies have 40 subjects, with 3 rows each where there are several; 24 with a row for each
  condition within subjects; 60 across two or four sites, or 80 if those are tied; and 30 where one
  of them is left out between subjects. The 6 and the 20 sites have 120 and 160, and the largest is
  six times the smallest. Unless a design leaves one out, it has 10 folds.
- *Centred* designs have `model.centre: subject`. With levels of their own, 24 subjects have 4 rows
  each, and half of the target's variance is between them, so that some have a single class.
- The family and the comparison are of this variant and one of noise.
- *Equals* is how often two variants with equally strong effects were told apart.
- *Coverage* is of the same fitted models' score on 1200 fresh people, **without / with** the
  effect. For 6 and 20 sites, they come from fresh sites. *Score* is the mean estimate.

| Design | Metric | Permutation | Family-wise | Comparison | Equals | Coverage | Score |
|---|---|--:|--:|--:|--:|--:|--:|"""
HOLD_OUT = """
## A hold-out

The same simulations, with {0} null studies and {1} with an effect. One model is trained on the
24 to 80 other subjects, and tested once. Two equally good methods give two models that differ by
chance. So *Equals* is here how often the interval of their difference missed the true one, as
measured on fresh people.

| Design | Metric | Permutation | Family-wise | Comparison | Equals | Coverage | Score |
|---|---|--:|--:|--:|--:|--:|--:|"""
REAL_HEADER = """\
Studies that were refused, because a nuisance all but determined the target, are not counted.

| Design | Metric | Null studies | Permutation | Family-wise | Comparison | Score |
|---|---|--:|--:|--:|--:|--:|"""
HARD = """
## Real scans where rows are not exchangeable

Each row has {0} null studies and {1} with an effect, in 5 folds. The features are the 276 edges
between 24 regions of ABIDE's scans (Di Martino et al. 2014), or single trials in 122 regions (Woo
et al. 2015). Labels are invented, and an effect adds 0.8 standard deviations to 15 edges or 6
regions. The family and the comparison are of the features and their global mean.
"""
ACQUISITION = """
## Real scans whose acquisition follows the labels

Each row has {0} null studies and {1} with an effect. Each draws up to 60 resting scans from a site
of ABIDE, in 28 of their regions, and gives them one of the
[null designs](../null_designs/table.md). The features are `multiband` with equal weights, and the
family and the comparison add `logarithm`.
"""
ADDED_VALUE = """
## What the features add to the covariates

Each row has {0} null studies and {1} with an effect, in 5 folds, with age and sex as covariates.

- Simulated studies have 150 people unless they say otherwise, and 300 where age does not act along
  a line. Their 40 features show the covariates strongly. With an effect they also explain about a
  fifth of what the covariates leave. *Coverage* is of the same models' gain on 2400 fresh rows.
- Real scans are those of NYU, or of six sites of ABIDE, in 276 edges. Their targets are invented.
- Where age is recorded with error the scans do add to it, so those rates are held to no limit.

| Design | Metric | Adds | Coverage | Difference |
|---|---|--:|--:|--:|"""


def _tests(name, metric, nulls, effects, judge):
    """A cell for each kind of test, with its false positives and its power."""
    return [
        f"{judge.rate(f'{name}, {metric}, {test}', nulls[metric, test]):.1f} / "
        f"{100 * effects[metric, test].mean():.0f}"
        for test in TESTS
    ]


def _scores(metric, nulls, effects):
    return " / ".join(f"{each[metric, 'score'].mean():.2f}" for each in (nulls, effects))


def simulated_part(introduction, layouts, options, judge):
    print(introduction.format(*N_SIMULATED))
    null_seeds, effect_seeds = seeds_of(options.first_seed, *N_SIMULATED)
    for layout in (layout for layout in layouts if re.search(options.only, layout.name)):
        for n_classes in layout.problems:
            name = layout.name + ", 3 classes" * (n_classes == 3)
            nulls, effects = (
                findings_of(
                    simulated_study, [(layout, n_classes, s, size) for s in seeds], options.jobs
                )
                for seeds, size in ((null_seeds, 0), (effect_seeds, EFFECT))
            )
            for metric in nulls.columns.unique(0).drop("mse", errors="ignore"):
                covered = [
                    100 - judge.rate(f"{name}, {metric}, coverage {case}", each[metric, "missed"])
                    for case, each in (("without an effect", nulls), ("with one", effects))
                ]
                row(
                    name,
                    metric,
                    *_tests(name, metric, nulls, effects, judge),
                    f"{judge.rate(f'{name}, {metric}, equals', effects[metric, 'equals']):.1f}",
                    f"{covered[0]:.1f} / {covered[1]:.1f}",
                    _scores(metric, nulls, effects),
                )


def selected_part(options):
    seeds = range(options.first_seed, options.first_seed + N_SIMULATED[1])
    for effect, case in [(0, "none has"), (EFFECT, "one has")]:
        found = findings_of(best_and_selected, [(seed, effect) for seed in seeds], options.jobs)
        best, selected = 100 * found.mean()
        scores = f"the best scores {best:.1f}% and `selected` {selected:.1f}%"
        print(f"\nAmong {SELECTED_AMONG} variants of which {case} an effect, {scores}.", flush=True)


def real_part(introduction, study, designs, counts, effect, options, judge):
    """`designs` has each one's description by its name."""
    print(introduction.format(*counts), REAL_HEADER, sep="")
    null_seeds, effect_seeds = seeds_of(options.first_seed, *counts)
    for design in (name for name in designs if re.search(options.only, name)):
        nulls = findings_of(study, [(design, seed, 0) for seed in null_seeds], options.jobs)
        effects = findings_of(
            study, [(design, seed, effect) for seed in effect_seeds], options.jobs
        )
        for number, metric in enumerate(nulls.columns.unique(0)):
            tests = _tests(design, metric, nulls, effects, judge)
            label = designs[design] if number == 0 else ""
            row(label, metric, len(nulls), *tests, _scores(metric, nulls, effects))


def added_value_part(options, judge, counts=N_ADDED_VALUE):
    print(ADDED_VALUE.format(*counts))
    null_seeds, effect_seeds = seeds_of(options.first_seed, *counts)
    for setting in [*added_value_studies.SETTINGS, *added_value_studies.REAL_DESIGNS]:
        name = f"added value: {setting.name}"
        if not re.search(options.only, name):
            continue
        nulls, effects = (
            findings_of(added_value_study, [(setting, s, has_effect) for s in seeds], options.jobs)
            for seeds, has_effect in ((null_seeds, False), (effect_seeds, True))
        )
        is_null = getattr(setting, "reliability", 1) == 1
        for number, metric in enumerate(nulls.columns.unique(0)):
            adds = nulls[metric, "adds"]
            fired = judge.rate(f"{name}, {metric}", adds) if is_null else 100 * adds.mean()
            covered = [
                f"{100 - judge.rate(f'{name}, {metric}, coverage {case}', missed):.1f}"
                for case, missed in (
                    ("without an effect", nulls[metric, "missed"]),
                    ("with one", effects[metric, "missed"]),
                )
                if missed.count()
            ]
            row(
                setting.name if number == 0 else "",
                metric,
                f"{fired:.1f} / {100 * effects[metric, 'adds'].mean():.0f}",
                " / ".join(covered),
                " / ".join(f"{each[metric, 'score'].mean():+.3f}" for each in (nulls, effects)),
            )


def main():
    options = command_line(__doc__)
    judge = Judge()
    simulated_part(SIMULATED, LAYOUTS, options, judge)
    if re.search(options.only, "selected"):
        selected_part(options)
    simulated_part(HOLD_OUT, HOLD_OUTS, options, judge)
    hard = {name: getattr(hard_designs.Designs, name).__doc__ for name in hard_designs.DESIGNS}
    real_part(HARD, hard_study, hard, N_HARD, HARD_EFFECT, options, judge)
    acquired = {name: getattr(real_nulls.Inventor, name).__doc__ for name in ACQUISITION_DESIGNS}
    real_part(ACQUISITION, acquisition_study, acquired, N_ACQUISITION, True, options, judge)
    added_value_part(options, judge)
    judge.conclude()


if __name__ == "__main__":
    main()
