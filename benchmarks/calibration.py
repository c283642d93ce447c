"""How often the tests fire and the intervals cover, on simulated studies: `make calibration`."""

import argparse
import re
import sys

import numpy as np
from joblib import Parallel, delayed

from benchmarks.simulated_studies import LAYOUTS, SimulatedStudy
from graphfmri.inference.summary import Entry, add_comparisons, add_p_values
from graphfmri.validation.outcomes import selected_outcomes

PERMUTATIONS = 99
EFFECT = 1.0
LEVEL = 0.05
SELECTED_AMONG = 30


def one_study(layout, classes, seed, effect):
    """Variants a and b carry the effect, if there is one, and c never does."""
    study = SimulatedStudy(layout, classes, seed, PERMUTATIONS)
    a, truth = study.analyse("a", study.features(effect), with_truth=True)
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
            "covered": low <= truth.scores[key].value <= high,
            "score": score.value,
        }
    return found


def rates(layout, classes, seeds, effect, jobs=1):
    """The mean of each of `one_study`'s findings, by metric."""
    found = Parallel(jobs)(delayed(one_study)(layout, classes, seed, effect) for seed in seeds)
    return {
        metric: {name: np.mean([study[metric][name] for study in found]) for name in names}
        for metric, names in found[0].items()
    }


def best_and_selected(seed, effect=0.0):
    """Accuracy of the best of 30 variants, and of choosing in the fold. Only one has the effect."""
    study = SimulatedStudy(LAYOUTS[0], True, seed, 0, fresh=0)
    effects = [effect, *[0] * (SELECTED_AMONG - 1)]
    entries = [study.analyse(str(i), study.features(e))[0] for i, e in enumerate(effects)]
    selected = Entry("selected", selected_outcomes({e.name: e.outcomes for e in entries}), 2)
    accuracies = [entry.scores["cv", "accuracy"].value for entry in [selected, *entries]]
    return max(accuracies[1:]), accuracies[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000, help="null studies of each design")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--only", default="", help="a pattern for the designs, or `selected`")
    options = parser.parse_args()
    nulls = range(options.studies)
    effects = range(options.studies, options.studies + options.studies // 4)

    print("| Design | Metric | Permutation | Family | Comparison | Equals | Coverage | Score |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    failed = False
    for layout in [layout for layout in LAYOUTS if re.search(options.only, layout.name)]:
        for classes in (True, False) if layout.prevalence == 0.5 else (True,):
            null = rates(layout, classes, nulls, 0, options.jobs)
            real = rates(layout, classes, effects, EFFECT, options.jobs)
            for metric in [name for name in null if name != "mse"]:
                without, given = null[metric], real[metric]
                tests = ["permutation", "family", "comparison"]
                failed |= max(without[test] for test in tests) > 0.07 or without["covered"] < 0.92
                cells = [f"{100 * without[t]:.1f} / {100 * given[t]:.0f}" for t in tests]
                cells.append(f"{100 * given['equals']:.1f}")
                cells.append(f"{100 * without['covered']:.1f} / {100 * given['covered']:.1f}")
                cells.append(f"{without['score']:.2f} / {given['score']:.2f}")
                print(f"| {layout.name} | {metric} | {' | '.join(cells)} |", flush=True)

    for seeds, effect in [(nulls, 0), (effects, EFFECT)] * bool(
        re.search(options.only, "selected")
    ):
        found = Parallel(options.jobs)(delayed(best_and_selected)(seed, effect) for seed in seeds)
        best, selected = 100 * np.mean(found, axis=0)
        failed |= not effect and abs(selected - 50) > 2
        print(f"\nEffect {effect}: the best variant scores {best:.1f}%, selected {selected:.1f}%.")
    sys.exit("A figure misses its limit." if failed else 0)


if __name__ == "__main__":
    main()
