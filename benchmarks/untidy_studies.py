"""Tiny simulated studies with the flaws of real ones, written as files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

Option = TypeVar("Option")

TR = 2.0


class Dice:
    """Seeded choices among plain Python values, which a config can hold."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def pick(self, *options: Option) -> Option:
        """One of the options. An option that is given twice is twice as likely."""
        return options[self.rng.integers(len(options))]

    def chance(self, probability: float) -> bool:
        """True with this probability."""
        return bool(self.rng.random() < probability)

    def some(self, probability: float, **options: tuple[Any, ...]) -> dict[str, Any]:
        """Each key with this probability, and with one of its values."""
        return {
            key: self.pick(*values) for key, values in options.items() if self.chance(probability)
        }


@dataclass(frozen=True)
class UntidyStudy:
    """What a config must know of a study. Its folder has `samples.tsv` and `regions.tsv`, and
    `graph.npy` and `rest.tsv` for a group graph."""

    folder: Path
    kind: str
    """`series`, `map` or `correlation`."""
    n_regions: int
    n_people: int
    n_runs: int
    """The most that a person has."""
    n_classes: int
    """0 for a quantity."""
    varies_within: bool
    """Whether the target differs between a person's runs."""
    has_sites: bool


def write_study(dice: Dice, folder: Path) -> UntidyStudy:
    """A random study, written into an existing folder."""
    n_runs = dice.pick(1, 1, 1, 2, 3, 4)
    study = UntidyStudy(
        folder=folder,
        kind=dice.pick("series", "series", "map", "map", "correlation"),
        n_regions=dice.pick(8, 9, 10),
        n_people=dice.pick(12, 16, 20, 28, 40) if n_runs == 1 else dice.pick(12, 14),
        n_runs=n_runs,
        n_classes=dice.pick(2, 2, 3, 0, 0),
        varies_within=n_runs > 1 and dice.chance(0.6),
        has_sites=dice.chance(0.65),
    )
    table = _sample_table(dice, study)
    _write_samples(dice, study, table)
    table.drop(columns="level").to_csv(folder / "samples.tsv", sep="\t", index=False, na_rep="n/a")
    _write_regions(dice, study)
    return study


def _sample_table(dice: Dice, study: UntidyStudy) -> pd.DataFrame:
    """One row for each run. `level` is the target in standard units, for planting effects."""
    rng = dice.rng
    person = np.repeat(np.arange(study.n_people), study.n_runs)
    run = np.tile(np.arange(study.n_runs), study.n_people)
    if study.n_runs > 1 and dice.chance(0.4):
        was_scanned = (run == 0) | (rng.random(len(run)) < 0.8)
        person = person[was_scanned]
        run = run[was_scanned]

    owner = np.arange(len(person)) if study.varies_within else person
    target = _target_values(dice, study.n_classes, owner.max() + 1)[owner]
    if study.varies_within and study.n_classes and dice.chance(0.6):
        target = (person + run) % study.n_classes
    level = (target - target.mean()) / target.std()
    level_of_person = np.bincount(person, level) / np.bincount(person)

    family = np.arange(study.n_people) // dice.pick(2, 3)
    is_held_out = family % dice.pick(3, 4) == 1
    table = pd.DataFrame(
        {
            "file": [f"{row}.npy" for row in range(len(person))],
            "subject": [f"p{number}" for number in person],
            "family": [f"f{number}" for number in family[person]],
            "run": [f"p{number}r{index}" for number, index in zip(person, run, strict=True)],
            "split": np.where(is_held_out[person], "test", "train"),
            "outcome": np.array(["a", "b", "c"])[target] if study.n_classes else target,
            "level": level,
            "age": (30 + 5 * rng.normal(dice.pick(0, 1) * level_of_person)).round()[person],
            "sex": rng.choice(["F", "M"], study.n_people, p=dice.pick([0.5, 0.5], [0.9, 0.1]))[
                person
            ],
            "tr": TR,
        }
    )
    if study.has_sites:
        table["site"] = _sites(dice, level_of_person)[person]
    if dice.chance(0.4):
        table["mean_fd"] = 0.15 * np.exp(0.4 * rng.normal(dice.pick(0, 0.7) * level))
    for column in table.columns.intersection(["age", "sex", "mean_fd"]):
        if dice.chance(0.25):
            table[column] = table[column].mask(rng.random(study.n_people)[person] < 0.15)
    return table


def _target_values(dice: Dice, n_classes: int, count: int) -> np.ndarray:
    """(count,) codes of classes, of which one may be rare; or a quantity, which may have ties."""
    if not n_classes:
        normal = dice.rng.normal(size=count)
        return dice.pick(normal, 100 + 15 * normal, np.exp(normal), (1.5 * normal).round())
    codes = np.arange(count) % n_classes
    if dice.chance(0.25):
        codes[n_classes * dice.pick(3, 4, 5) :] = 0
    return dice.rng.permutation(codes)


def _sites(dice: Dice, level_of_person: np.ndarray) -> np.ndarray:
    """(n_people,) sites, which may go with the target, and of which one may be tiny."""
    n_people = len(level_of_person)
    ranks = dice.rng.normal(dice.pick(0, 1, 1.5) * level_of_person).argsort().argsort()
    codes = ranks * dice.pick(2, 3, 4) // n_people
    if dice.chance(0.25):
        codes[dice.rng.choice(n_people, dice.pick(1, 2))] = 9
    return np.array([f"s{code}" for code in codes])


def _write_samples(dice: Dice, study: UntidyStudy, table: pd.DataFrame) -> None:
    rng = dice.rng
    effect = dice.pick(0, 0.5, 2)
    length_spread = dice.pick(0, 10)
    length_slope = dice.pick(0, 0, 1) * length_spread
    censored_share = dice.pick(0, 0, 0.1)
    lacking_share = dice.pick(0, 0, 0, 0.1, 0.4, 1)
    lacking_regions = dice.pick([0], [0, 3, 5])
    lacking_value = dice.pick(0.0, np.nan)

    for file, level in zip(table["file"], table["level"], strict=True):
        n_volumes = max(int(80 + length_slope * level + length_spread * rng.normal()), 40)
        series = rng.normal(size=(n_volumes, study.n_regions))
        series[:, :4] += np.exp(effect * np.tanh(level) / 2) * rng.normal(size=(n_volumes, 1))
        activity = 10 + rng.normal(size=study.n_regions)
        activity[:4] += effect * level
        lacking = [dice.pick(*lacking_regions)] if dice.chance(lacking_share) else []

        if study.kind == "series":
            values = series + activity
            values[:, lacking] = lacking_value
            restlessness = 1 + np.tanh(level / 2 + rng.normal())
            values[rng.random(n_volumes) < censored_share * restlessness] = np.nan
        elif study.kind == "map":
            values = activity
            values[lacking] = np.nan
        else:
            values = np.corrcoef(series.T)
            values[lacking] = np.nan
            values[:, lacking] = np.nan
        np.save(study.folder / file, values)


def _write_regions(dice: Dice, study: UntidyStudy) -> None:
    """The regions' names, a matrix that joins them, and resting scans of three other people."""
    rng = dice.rng
    folder = study.folder
    regions = pd.DataFrame(rng.normal(0, 30, (study.n_regions, 3)), columns=["x", "y", "z"])
    regions["name"] = [f"area_{letter}" for letter in "abcdefghij"[: study.n_regions]]
    regions["network"] = ["visual" if i < 4 else "motor" for i in range(study.n_regions)]
    regions.to_csv(folder / "regions.tsv", sep="\t", index=False)

    weights = np.triu(rng.random((study.n_regions, study.n_regions)), 1)
    np.save(folder / "graph.npy", weights + weights.T)

    rest = pd.DataFrame({"file": [f"rest{i}.npy" for i in range(3)], "subject": list("uvw")})
    for file in rest["file"]:
        np.save(folder / file, rng.normal(size=(80, study.n_regions)) + rng.normal(size=(80, 1)))
    rest.assign(tr=TR).to_csv(folder / "rest.tsv", sep="\t", index=False)
