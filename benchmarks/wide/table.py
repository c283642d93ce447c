"""Print the wide table, or those rows whose names match the regular expression that is given."""

import multiprocessing
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.wide import cells, real_studies
from benchmarks.wide.cells import Case
from benchmarks.wide.estimator_cells import print_estimators
from benchmarks.wide.real_studies import SIZES, images, maps, narrow_maps, series

_OF_SERIES = (
    "direct dissimilarity spectral logarithm multiband tangent topology energy spectrum decoupling"
)
_OF_MAPS = "regions global_mean fourier sgwt weighted_sgwt"
_MODELS = [
    ("ridge", "quantity"),
    ("linear", "quantity"),
    ("lasso", "quantity"),
    ("svm", "group"),
    ("svm", "quantity"),
    ("logistic", "group"),
    ("cpm", "quantity"),
    ("mlp", "group"),
]
_COMMANDS = ("run", "sweep", "explain", "fit", "predict")


def all_cases():
    """Return the rows by name: each feature method under ridge, and each model on two shapes."""
    cases = {f"`{name}`": Case(name, "ridge", series) for name in _OF_SERIES.split()}
    cases |= {f"`{name}`": Case(name, "ridge", maps) for name in _OF_MAPS.split()}
    cases["`voxels`"] = Case("voxels", "ridge", images)
    for model, target in _MODELS:
        name = f"`{model}`, {'classes' if target == 'group' else 'quantity'}"
        cases[f"{name}, wide"] = Case("direct", model, series, target, is_about_features=False)
        cases[f"{name}, narrow"] = Case(
            "regions", model, narrow_maps, target, is_about_features=False
        )
    return cases


def first_fold(case, study):
    """Return what a script needs of graphfmri's design, without importing graphfmri itself."""
    from benchmarks.comparing import design_of

    folds = design_of(case.config(study)).folds
    return {"first_fold": (folds[0].train, folds[0].test, folds[0].inner), "n_folds": len(folds)}


def in_a_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def row(case, scratch, designs):
    """Return the cells of one case. `designs` keeps each study's folds for later cases."""
    studies = {size: real_studies.write_study(case.write_study, size, scratch) for size in SIZES}
    for study in studies.values():
        if (study, case.target) not in designs:
            designs[study, case.target] = first_fold(case, study)
    folds = {size: designs[study, case.target] for size, study in studies.items()}
    our_start, ours = in_a_new_process(cells.one_side, cells.ours, case, studies, folds)
    its_start, its = in_a_new_process(cells.one_side, cells.scripted, case, studies, folds)

    def ratio(command, size):
        our_seconds = our_start[command] + ours[size].seconds[command]
        return (its_start[command] + its[size].seconds[command]) / our_seconds

    def ratios(command):
        sizes = [size for size in SIZES if command in ours[size].seconds]
        return " / ".join(f"{ratio(command, size):.1f}" for size in sizes)

    def our_seconds(command):
        return " / ".join(
            f"{our_start[command] + ours[size].seconds[command]:.1f}" for size in SIZES
        )

    def growth(times):
        return f"{times['large'].seconds['run'] / times['small'].seconds['run']:.0f}"

    if "--details" in sys.argv:
        for side, start, times in (("ours", our_start, ours), ("its", its_start, its)):
            for size in SIZES:
                rounded = {name: round(value, 2) for name, value in times[size].seconds.items()}
                print(f"    {side} {size}: start {start['run']:.2f} {rounded}", flush=True)
    work = " / ".join(f"{its[s].seconds['run'] / ours[s].seconds['run']:.1f}" for s in SIZES)
    return [
        our_seconds("check"),
        our_seconds("run"),
        *(ratios(command) or "–" for command in _COMMANDS),
        work,
        f"{growth(ours)} / {growth(its)}",
        _agreement(ours["large"].first_fold, its["large"].first_fold),
    ]


def _agreement(our_scores, its_scores):
    return "–" if its_scores is None else f"{np.corrcoef(our_scores, its_scores)[0, 1]:.3f}"


def compile_once():
    """Compile the inner loops, as the first run after installation does."""
    import graphfmri

    dataset = {"source": "simulated_blocks", "subjects": 6, "regions": 6}
    config = {"dataset": dataset, "features": ["dissimilarity", "topology"], "model": "svm"}
    graphfmri.run(config, jobs=1, cache=False, write=False)
    dataset = {"source": "simulated_smooth", "draws": 1}
    config = {"dataset": dataset, "features": "regions", "model": ["svm", "lasso"]}
    graphfmri.run(config | {"cv": {"folds": 2}}, jobs=1, cache=False, write=False)


def main(pattern):
    compile_once()
    titles = ["Method", "`check`, s", "`run`, s", *(f"`{command}`" for command in _COMMANDS)]
    titles += ["`run` once started", "Growth, ours / its", "Agreement"]
    print(f"| {' | '.join(titles)} |")
    print("|---|" + "--:|" * (len(titles) - 1))
    designs = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, case in all_cases().items():
            if re.search(pattern, name):
                print(f"| {name} | {' | '.join(row(case, Path(scratch), designs))} |", flush=True)
        if re.search(pattern, "estimators"):
            print()
            print_estimators({size: _both_studies(size, Path(scratch)) for size in SIZES})


def _both_studies(size, scratch):
    return [real_studies.write_study(write, size, scratch) for write in (series, maps)]


if __name__ == "__main__":
    main(next((word for word in sys.argv[1:] if word != "--details"), ""))
