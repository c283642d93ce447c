"""How often the tests fire and the intervals cover, `make calibration`.

Simulated studies give false positives, power and coverage. Real scans with invented labels give
false positives under unequal acquisition; they need the test data in GRAPHFMRI_DATA.
"""

import argparse
import re
import sys

import numpy as np
from joblib import Parallel, delayed

from benchmarks import real_nulls
from benchmarks.simulated_studies import LAYOUTS, SimulatedStudy
from graphfmri.errors import InputError
from graphfmri.inference.summary import Entry, add_comparisons, add_p_values
from graphfmri.validation.outcomes import selected_outcomes

PERMUTATIONS = 99
EFFECT = 1.0
LEVEL = 0.05
SELECTED_AMONG = 30
MOST_FALSE_POSITIVES, LEAST_COVERAGE = 0.07, 0.92
FIRST_SEED = 300_000  # develop on lower ones
REAL_DESIGNS = [
    *("blocks", "lengths", "lengths_and_a_score", "censoring", "censoring_within_people"),
    *("coverage", "sites", "left_out", "twins"),
]
REAL_SIZE = {"people": 60, "every": 4}


def one_study(layout, classes, seed, effect):
    """Variants a and b carry the effect, if there is one, and c never does."""
    study = SimulatedStudy(layout, classes, seed, PERMUTATIONS)
    a, truth = study.analyse("a", study.features(effect, with_fresh=True))
    b, c = (study.analyse(name, study.features(e))[0] for name, e in (("b", effect), ("c", 0)))
    add_p_values([a, b, c])
    add_comparisons([b], a)
    add_comparisons([c], a)
    found = {}
    for key, score in a.scores.items():
        low, high = score.interval
        found[key[1]] = {
            "permutation": a.p_values[key][0] <= LEVEL,
            "family": min(entry.p_values[key][1] for entry in (a, b, c)) <= LEVEL,
            "equals": b.comparisons[key[1]][1] <= LEVEL,
            "comparison": c.comparisons[key[1]][1] <= LEVEL,
            "covered": low <= truth[key[1]] <= high if np.isfinite(low) else np.nan,
            "score": score.value,
        }
    return found


def real_study(design, seed):
    """`logarithm`, and `multiband`, which is the most easily fooled."""
    multiband = {"method": "multiband", "weights": "equal"}  # for speed
    changes = {"features": ["logarithm", multiband], "permutations": PERMUTATIONS}
    changes["baseline"] = {"features": "logarithm"}
    results = real_nulls.analyse(design, seed, changes, **REAL_SIZE)
    differences = results.comparisons.set_index("metric").p_holm
    return {
        metric: {
            "permutation": rows.p_value.iloc[-1] <= LEVEL,
            "family": rows.p_familywise.min() <= LEVEL,
            "comparison": differences[metric] <= LEVEL,
            "score": rows.value.iloc[-1],
        }
        for metric, rows in results.scores.groupby("metric", sort=False)
        if metric in ("accuracy", "balanced_accuracy", "auc", "rmse", "r2", "pearson")
    }


def unless_refused(study, *arguments):
    """By chance, a nuisance can all but determine the target."""
    try:
        return study(*arguments)
    except InputError as error:
        if "predicts the target by itself" not in str(error):
            raise
        return None


def means(study, tasks, jobs):
    """The mean of each of a study's findings by metric, with the number that were not refused."""
    found = list(filter(None, Parallel(jobs)(delayed(unless_refused)(study, *t) for t in tasks)))
    return {
        metric: {name: np.nanmean([one[metric][name] for one in found]) for name in names}
        | {"studies": len(found)}
        for metric, names in found[0].items()
        if metric != "mse"
    }


def rates(layout, classes, seeds, effect, jobs=1):
    return means(one_study, [(layout, classes, seed, effect) for seed in seeds], jobs)


def real_rates(design, seeds, jobs=1):
    return means(real_study, [(design, seed) for seed in seeds], jobs)


def best_and_selected(seed, effect=0.0):
    """Accuracy of the best of 30 variants, and of choosing in the fold. Only one has the effect."""
    study = SimulatedStudy(LAYOUTS[0], True, seed, 0, fresh=0)
    effects = [effect, *[0] * (SELECTED_AMONG - 1)]
    entries = [study.analyse(str(i), study.features(e))[0] for i, e in enumerate(effects)]
    selected = Entry("selected", selected_outcomes({e.name: e.outcomes for e in entries}), 2)
    accuracies = [entry.scores["cv", "accuracy"].value for entry in [selected, *entries]]
    return max(accuracies[1:]), accuracies[0]


TESTS = ["permutation", "family", "comparison"]
SIMULATED = """\
# Calibration

Written by `make calibration`. [Statistics](../../docs/statistics.md#calibration) sums it up. Every
study is analysed with tuned ridge and 99 permutations, and tested at the 5% level.

## Simulated studies

Each row has {studies} null studies and a quarter as many with an effect.

- Each variant has 200 features: ten shared factors plus noise, half of it the person's own. In an
  effect, one factor moves by one standard deviation for each of the target's. Sites shift the
  target and each factor by 0.5 standard deviations.
- Studies have 40 subjects, with 3 rows each where there are several; 24 with 2 rows within
  subjects; 60 across two or four sites; and 30 where one of them is left out between subjects. The
  6 and the 20 sites have 120 and 160, and the largest is six times the smallest. Unless a design
  leaves one out, it has 10 folds.
- The tests show **false positives / power** in per cent. The family has three variants. A
  comparison's power is for a variant with the effect against one without.
- *Equals* is how often two variants with equally strong effects were told apart.
- *Coverage* is of the same fitted models' score on 1200 fresh people, **without / with** the
  effect. For 6 and 20 sites, they come from fresh sites. *Score* is the mean estimate.

| Design | Metric | Permutation | Family-wise | Comparison | Equals | Coverage | Score |
|---|---|--:|--:|--:|--:|--:|--:|"""
REAL = """
## Real scans with invented labels

Each study draws up to 60 resting scans from a site of ABIDE (Di Martino et al. 2014), in 28 of
their regions, and gives them one of the [null designs](../null_designs/table.md). The table shows
false positives in per cent: of `multiband` with equal weights, of the family of it and `logarithm`,
and of their comparison. *Score* is `multiband`'s mean. Studies that were refused, because a
nuisance all but determined the target, are not counted.

| Design | Metric | Studies | Permutation | Family-wise | Comparison | Score |
|---|---|--:|--:|--:|--:|--:|"""


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def simulated_part(layouts, nulls, effects, jobs):
    """Prints its rows, and yields whether each is within its limits."""
    print(SIMULATED.format(studies=len(nulls)))
    for layout in layouts:
        for classes in (True, False) if layout.prevalence == 0.5 else (True,):
            real = rates(layout, classes, effects, EFFECT, jobs)
            for metric, without in rates(layout, classes, nulls, 0, jobs).items():
                given = real[metric]
                row(
                    layout.name,
                    metric,
                    *(f"{100 * without[test]:.1f} / {100 * given[test]:.0f}" for test in TESTS),
                    f"{100 * given['equals']:.1f}",
                    f"{100 * without['covered']:.1f} / {100 * given['covered']:.1f}",
                    f"{without['score']:.2f} / {given['score']:.2f}",
                )
                yield max(without[test] for test in TESTS) <= MOST_FALSE_POSITIVES
                yield without["covered"] >= LEAST_COVERAGE


def selected_part(nulls, effects, jobs):
    for seeds, effect, case in [(nulls, 0, "none has"), (effects, EFFECT, "one has")]:
        found = Parallel(jobs)(delayed(best_and_selected)(seed, effect) for seed in seeds)
        best, selected = 100 * np.mean(found, axis=0)
        scores = f"the best scores {best:.1f}% and `selected` {selected:.1f}%"
        print(f"\nAmong {SELECTED_AMONG} variants of which {case} an effect, {scores}.", flush=True)
        yield bool(effect) or abs(selected - 50) <= 2


def real_part(designs, seeds, jobs):
    print(REAL)
    for design in designs:
        for metric, found in real_rates(design, seeds, jobs).items():
            shares = [f"{100 * found[test]:.1f}" for test in TESTS]
            row(design, metric, found["studies"], *shares, f"{found['score']:.2f}")
            yield max(found[test] for test in TESTS) <= MOST_FALSE_POSITIVES


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000, help="of each simulated null design")
    parser.add_argument("--real-studies", type=int, default=400, help="of each real null design")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--only", default="", help="a pattern for the designs, or `selected`")
    options = parser.parse_args()
    seeds = range(options.first_seed, sys.maxsize)
    nulls, effects = seeds[: options.studies], seeds[options.studies :][: options.studies // 4]
    layouts = [layout for layout in LAYOUTS if re.search(options.only, layout.name)]
    designs = [name for name in REAL_DESIGNS if re.search(options.only, name)]

    within_limits = [*simulated_part(layouts, nulls, effects, options.jobs)]
    if re.search(options.only, "selected"):
        within_limits += selected_part(nulls, effects, options.jobs)
    within_limits += real_part(designs, seeds[: options.real_studies], options.jobs)
    sys.exit(0 if all(within_limits) else "A figure misses its limit.")


if __name__ == "__main__":
    main()
