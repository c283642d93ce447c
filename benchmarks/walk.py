"""A seeded walk over commands and configs, on tiny untidy studies.

    python -m benchmarks.walk --first-seed 0 --count 2000

Every seed must end in a sound result or in a message. Each one that does not is printed with its
config, and the exit status is then 1. `--keep FOLDER` leaves the studies there, to be run again.
"""

import argparse
import io
import os
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

import graphfmri
from benchmarks.random_configs import draw_config
from benchmarks.untidy_studies import Dice, write_study
from graphfmri.errors import InputError

Config = dict[str, Any]

COMMANDS = ("check", "features", *["sweep", "explain"] * 2, *["run", "fit"] * 4)
SEEDS_PER_REPORT = 25
ROUNDING = 1e-13
"""A class score under this, or a difference under this share of the scores, is rounding error."""
CHANCE_OF_RANKINGS = {"auc": 0.5, "pearson": 0, "pearson_within": 0, "spearman": 0}
AGREEMENT = 1e-5
"""How close `predict` must come to `run`, which keeps class scores in single precision."""


@dataclass(frozen=True)
class Ending:
    """How one seed ended."""

    seed: int
    command: str
    config: Config
    message: str | None
    """Why the command refused, or None if it did not."""
    faults: list[str]

    def __str__(self) -> str:
        config = yaml.safe_dump(self.config, default_flow_style=None, sort_keys=False)
        return "\n".join([f"Seed {self.seed}, {self.command}:", *self.faults, config])


def walk_one(seed: int, folder: Path) -> Ending:
    """The ending of this seed's command, on a study that is written into a new folder."""
    folder.mkdir(parents=True)
    dice = Dice(seed)
    command = dice.pick(*COMMANDS)
    config = draw_config(dice, write_study(dice, folder), command)
    config["report"] = seed % SEEDS_PER_REPORT == SEEDS_PER_REPORT - 1

    message = None
    faults = []
    with warnings.catch_warnings(), redirect_stderr(io.StringIO()) as notes:
        warnings.simplefilter("error", RuntimeWarning)
        try:
            faults.extend(_faults_of_command(command, config, folder / "out"))
        except InputError as error:
            message = str(error)
        except Exception:
            faults.append(traceback.format_exc(limit=-6))
    faults += [line for line in notes.getvalue().splitlines() if "could not be drawn" in line]
    return Ending(seed, command, config, message, faults)


def _faults_of_command(command: str, config: Config, out: Path) -> Iterator[str]:
    options = {"out": out, "jobs": 1}
    if command == "check":
        graphfmri.check(config, jobs=1)
    elif command == "features":
        graphfmri.export_features(config, **options)
    elif command == "explain":
        explained = graphfmri.explain(config, **options)
        for name in ("effects", "components", "networks", "global_effects"):
            yield from faults_of_statistics(name, getattr(explained, name))
    else:
        results = (graphfmri.sweep if command == "sweep" else graphfmri.run)(config, **options)
        yield from faults_of_predictions(results.predictions, results.scores)
        for name in ("scores", "controls", "comparisons", "added_value", "classes", "sites"):
            if (frame := getattr(results, name)) is not None:
                yield from faults_of_statistics(name, frame)
        if command == "fit":
            yield from _faults_of_saved_model(config, results.predictions, out)


def _faults_of_saved_model(config: Config, of_run: pd.DataFrame, out: Path) -> Iterator[str]:
    try:
        model = graphfmri.fit(config, with_training_data=True, out=out / "fit", jobs=1)
        of_predict = graphfmri.predict(model, config, out=out / "predict", jobs=1)
    except InputError as error:
        yield f"`run` scores the hold-out, but `fit` or `predict` refuses: {error}"
    else:
        yield from disagreements(of_run[of_run["split"] == "test"], of_predict)


def disagreements(hold_out: pd.DataFrame, predicted: pd.DataFrame) -> Iterator[str]:
    """A sentence for each column in which `predict` differs from `run` on the hold-out's rows."""
    predicted = predicted[predicted["subject"].isin(hold_out["subject"])]
    if predicted["sample"].tolist() != hold_out["sample"].tolist():
        yield "`predict` has other samples than `run`'s hold-out."
        return
    for column in hold_out.filter(regex="^(y_pred|score|baseline)").dropna(axis=1, how="all"):
        expected = hold_out[column].to_numpy()
        actual = predicted[column].to_numpy()
        if expected.dtype.kind == "f":
            agrees = np.allclose(actual, expected, rtol=AGREEMENT, atol=AGREEMENT)
        else:
            agrees = np.array_equal(actual, expected)
        if not agrees:
            yield f"`predict` gives the {column} {actual[:6]}, and `run` {expected[:6]}."


def faults_of_predictions(predictions: pd.DataFrame, scores: pd.DataFrame) -> Iterator[str]:
    """A sentence for each variant whose predictions are not finite, or only rounding errors."""
    for (variant, split), rows in predictions.groupby(["variant", "split"]):
        where = f"{variant} ({split})"
        values, if_nothing_is_learnt = _numbers_of(rows)
        if not np.isfinite(values).all():
            yield f"{where} has a prediction that is not finite."
            continue
        sizes = pd.Series(np.abs(values).max(axis=1), index=rows.index)
        by_fold = sizes.groupby([rows["repeat"], rows["fold"]]).max()
        if rows["y_pred"].dtype.kind == "f":
            # A quantity may well be predicted as 0. That decides nothing, unless it ranks the rows.
            by_fold = by_fold[rows.groupby(["repeat", "fold"])["y_pred"].nunique() > 1]
        if by_fold.between(0, ROUNDING, inclusive="right").any():
            yield f"{where} decides a fold by rounding errors. The largest: {by_fold.tolist()}."
        if np.abs(values - if_nothing_is_learnt).max() <= ROUNDING * sizes.max():
            of_variant = scores[(scores["variant"] == variant) & (scores["split"] == split)]
            for metric, value in zip(of_variant["metric"], of_variant["value"], strict=True):
                if abs(value - CHANCE_OF_RANKINGS.get(metric, value)) > 1e-9:
                    yield f"{where} has the {metric} {value} from rounding errors alone."


def _numbers_of(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """(n_rows, n_outputs) the predictions or class scores, and those of a model that is blind."""
    if rows["y_pred"].dtype.kind == "f":
        return rows[["y_pred"]].to_numpy(), rows[["baseline"]].to_numpy()
    class_scores = rows.filter(regex="^score_").to_numpy()
    if class_scores.size:
        return class_scores, class_scores[:1]
    return rows[["score"]].to_numpy(), rows[["training_mean"]].to_numpy()


def faults_of_statistics(name: str, frame: pd.DataFrame) -> Iterator[str]:
    """A sentence for each impossible p-value and interval of a table. Empty cells are allowed."""
    for column in frame.filter(regex="^p_"):
        p_values = frame[column].dropna()
        if not p_values.between(0, 1, inclusive="right").all():
            yield f"{name}: {column} runs from {p_values.min()} to {p_values.max()}."
    for low in frame.filter(regex="_low$"):
        stem = low.removesuffix("_low")
        estimates = ["value", "difference"] if stem == "ci" else [stem]
        for column in frame.columns.intersection(estimates):
            bounds = frame[[low, column, f"{stem}_high"]].astype(float)
            descends = (bounds.diff(axis="columns") < -1e-9).any(axis="columns")
            if descends.any():
                row = frame[descends].iloc[0].dropna().to_dict()
                yield f"{name}: the interval of {column} excludes it in {row}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()

    counts: Counter[str] = Counter()
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["GRAPHFMRI_CACHE"] = str(Path(scratch) / "cache")
            ending = walk_one(seed, (arguments.keep or Path(scratch)) / str(seed))
        if ending.faults:
            print(ending, flush=True)
        counts["failed" if ending.faults else "message" if ending.message else "result"] += 1
    print(
        f"{arguments.count} seeds: {counts['result']} ended in a result, {counts['message']} in a "
        f"message, and {counts['failed']} failed."
    )
    sys.exit(1 if counts["failed"] else 0)


if __name__ == "__main__":
    main()
