"""What every feature method and model scores where there is nothing to decode: `make nulls`."""

import re
import tempfile

import pandas as pd
from joblib import Parallel, delayed

from benchmarks import real_nulls
from benchmarks.error_rates import command_line, row, unless_refused
from graphfmri.data.sources.listing import REGION_TABLES

OF_GRAPHS = ["direct", "dissimilarity", "spectral", "tangent", "logarithm", "multiband", "energy"]
OF_ACTIVITY = ["regions", "global_mean", "sgwt"]  # ABIDE's series have means only once they are cut
UNTUNED = {
    "tangent": {"method": "tangent", "shrinkage": 0.5},
    "multiband": {"method": "multiband", "weights": "equal"},
}
MAIN = ["blocks", "lengths", "censoring", "coverage", "sites", "left_out"]
FURTHER = [design for design in real_nulls.DESIGNS if design not in MAIN]
USUAL, ON_MODES = OF_GRAPHS + OF_ACTIVITY, ["spectrum", "decoupling"]
RUNS = [
    ("ridge", MAIN, 20, USUAL),
    ("svm", MAIN, 4, USUAL),
    ("functional_trees", MAIN, 4, USUAL),
    ("ridge", FURTHER, 6, USUAL),
    ("ridge", MAIN, 20, ON_MODES),
]
SIZE = {"people": 120, "every": 4}
INTRODUCTION = """\
# Nothing to decode

Written by `make nulls`. Each study draws up to 120 resting scans from a site of ABIDE (Di Martino
et al. 2014), in 28 of their regions, and invents labels. Only the acquisition follows the labels.

| Design | What follows the labels |
|---|---|"""
HEADING = """
Cells show the mean **AUC / balanced accuracy** under default settings, where chance is 0.50. For
three classes, that of balanced accuracy is 0.33. For a score they show Pearson's r. *Error* is the
largest standard error in the row, over its studies. The methods and models share those studies, so
they can all be high together. *Planted* is `logarithm`'s score, or `decoupling`'s, when 12 regions
share a signal.
"""


def scores(design, seed, model, features, planted):
    if model == "functional_trees":
        features = [UNTUNED.get(name, name) for name in features]
    changes = {"features": features, "model": model}
    with tempfile.TemporaryDirectory() as folder:
        if features[0] in ON_MODES:
            regions = pd.read_csv(REGION_TABLES / "abide_ho.tsv", sep="\t")[:: SIZE["every"]]
            regions[["name", "x", "y", "z"]].to_csv(path := f"{folder}/names.csv", index=False)
            changes |= {"graph": "distance", "parcellation": {"names": path}}
        found = real_nulls.analyse(design, seed, changes, planted=planted, **SIZE).scores
    found = found[found.metric.isin(["auc", "balanced_accuracy", "pearson"])]
    return found.set_index([found.variant.str.split(",").str[0], "metric"]).value


def over_seeds(design, seeds, *arguments, jobs):
    tasks = (delayed(unless_refused)(scores, design, seed, *arguments) for seed in seeds)
    return pd.concat([found for found in Parallel(jobs)(tasks) if found is not None], axis=1)


def cell(means, features):
    return (
        " / ".join(f"{value:.2f}" for value in means[features].sort_index())
        if features in means
        else ""
    )


def main():
    options = command_line(__doc__)
    print(INTRODUCTION)
    for design in real_nulls.DESIGNS:
        row(design, getattr(real_nulls.Inventor, design).__doc__)
    print(HEADING)
    for model, designs, count, methods in RUNS:
        seeds = range(options.first_seed, options.first_seed + count)
        title = f"{model}{' on a graph of distances' * (methods is ON_MODES)}"
        print(f"## {title}, {count} studies each\n")
        row("Design", *methods, "Error", "Planted")
        row("---", *["--:"] * (len(methods) + 2))
        finder = "decoupling" if methods is ON_MODES else "logarithm"
        for design in [d for d in designs if re.search(options.only, f"{title} {d}")]:
            features = [name for name in methods if "block" in design or name not in OF_ACTIVITY]
            null = over_seeds(design, seeds, model, features, False, jobs=options.jobs)
            planted = over_seeds(design, seeds[:4], model, [finder], True, jobs=options.jobs)
            cells = [cell(null.mean(axis=1), name) for name in methods]
            error = f"{null.sem(axis=1).max():.3f}"
            row(design, *cells, error, cell(planted.mean(axis=1), finder))
        print()
    print("With trees, `tangent` and `multiband` are not tuned, for speed.")


if __name__ == "__main__":
    main()
