"""The simulated files of `frozen_cases.py`.

Each function writes into the working folder, and returns the sections of a config that read it.
"""

import json
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel import cifti2

Config = dict[str, Any]

N_REGIONS = 8
REGION_NAMES = [f"area_{letter}" for letter in "abcdefgh"]
TR = 2.0
_AFFINE = np.array([[3.0, 0, 0, -12], [0, 3, 0, -12], [0, 0, 3, -12], [0, 0, 0, 1]])


def write_tsv(path: str, columns: Any) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).to_csv(path, sep="\t", index=False, na_rep="n/a")


def people(n_people: int, seed: int) -> pd.DataFrame:
    """One row for each person. `site` and `mean_fd` are tied to `group`, and `score` to `age`."""
    rng = np.random.default_rng(seed)
    person = np.arange(n_people)
    is_patient = person % 2
    score = is_patient + rng.normal(size=n_people)
    site = np.argsort(np.argsort(is_patient + 0.6 * rng.normal(size=n_people))) * 3 // n_people
    return pd.DataFrame(
        {
            "subject": [f"p{seed}_{number:02}" for number in person],
            "group": np.array(["control", "patient"])[is_patient],
            "stage": np.array(["early", "middle", "late"])[person % 3],
            "score": score.round(3),
            "age": (40 + 4 * score + 8 * rng.normal(size=n_people)).round(),
            "sex": rng.choice(["F", "M"], n_people),
            "family": [f"f{number}" for number in person // 2],
            "split": np.where(person % 8 < 6, "train", "test"),
            "site": np.array(["north", "south", "west"])[site],
            "mean_fd": (0.12 * np.exp(0.4 * is_patient + 0.3 * rng.normal(size=n_people))).round(3),
        }
    )


def coupled_series(rng: np.random.Generator, level: float, n_volumes: int = 64) -> np.ndarray:
    """(n_volumes, n_regions) noise, whose first three regions share more as `level` rises."""
    series = rng.normal(size=(n_volumes, N_REGIONS)) + 0.4 * rng.normal(size=(n_volumes, 1))
    series[:, :3] += 0.6 * np.exp(0.4 * level) * rng.normal(size=(n_volumes, 1))
    return series


def regions() -> Config:
    """The regions' names, networks and places, with `graph.npy`, a matrix that joins them."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(0, 25, (N_REGIONS, 3)).round(), columns=["x", "y", "z"])
    table["name"] = REGION_NAMES
    table["network"] = ["visual"] * 3 + ["motor"] * 5
    write_tsv("regions.tsv", table)
    write_tsv("networks.tsv", table[["name", "network"]])
    weights = np.triu(rng.random((N_REGIONS, N_REGIONS)), 1)
    np.save("graph.npy", weights + weights.T)
    return {"parcellation": {"names": "networks.tsv"}}


def series_study(
    folder: str, n_people: int, target: str, seed: int = 1, nuisances: bool = False
) -> Config:
    """One series for each person, of unequal lengths, in a file that names its regions."""
    rng = np.random.default_rng(seed)
    table = people(n_people, seed)
    table["file"] = table["subject"] + ".tsv"
    for row in table.itertuples():
        series = coupled_series(rng, row.score, n_volumes=rng.integers(60, 70))
        write_tsv(f"{folder}/{row.file}", pd.DataFrame(series.round(4), columns=REGION_NAMES))
    return _table_config(folder, table, nuisances, target=target, tr=TR)


def map_study(
    folder: str, n_people: int, target: str, seed: int = 2, nuisances: bool = False
) -> Config:
    """One regional map for each person, with effects of the score, the stage and the site."""
    rng = np.random.default_rng(seed)
    table = people(n_people, seed)
    maps = rng.normal(size=(n_people, N_REGIONS))
    maps[:, :3] += table[["score"]].to_numpy()
    maps[:, 3:6] += 1.5 * pd.get_dummies(table["stage"]).to_numpy()
    maps[:, 5:] += pd.get_dummies(table["site"]).to_numpy()
    config = _table_config(folder, table, nuisances, target=target, maps=f"{folder}/maps.npy")
    np.save(f"{folder}/maps.npy", maps)
    return config


def matrix_study(folder: str, n_people: int, target: str) -> Config:
    """A correlation matrix for each person. One person lacks a region."""
    rng = np.random.default_rng(3)
    table = people(n_people, seed=3)
    matrices = np.array([np.corrcoef(coupled_series(rng, score).T) for score in table["score"]])
    matrices[4, 6, :] = np.nan
    matrices[4, :, 6] = np.nan
    options = {"target": target, "maps": f"{folder}/matrices.npy", "kind": "correlation"}
    config = _table_config(folder, table, nuisances=True, **options)
    np.save(f"{folder}/matrices.npy", matrices)
    return config | {"graph": "dataset"}


def rating_study(folder: str) -> Config:
    """Six maps of each of eight people, with a rating that varies within them."""
    rng = np.random.default_rng(4)
    person = np.repeat(np.arange(8), 6)
    rating = rng.normal(size=8)[person] + rng.normal(size=48)
    maps = rng.normal(size=(48, N_REGIONS)) + rng.normal(size=(8, N_REGIONS))[person]
    maps[:, :3] += rating[:, None]
    columns = {
        "subject": [f"p{number}" for number in person],
        "run": [f"r{number}" for number in np.arange(48) // 3],
        "rating": rating.round(2),
        "heat": (44 + rating + rng.normal(size=48)).round(1),
    }
    write_tsv(f"{folder}/samples.tsv", columns)
    np.save(f"{folder}/maps.npy", maps)
    dataset = {"source": "table", "path": f"{folder}/samples.tsv", "maps": f"{folder}/maps.npy"}
    return {"dataset": dataset | {"target": "rating"}}


def large_study(folder: str, size: int) -> Config:
    """As many people as regions."""
    rng = np.random.default_rng(5)
    table = people(size, seed=5)
    maps = rng.normal(size=(size, size)).astype(np.float32)
    maps[:, :10] += 0.4 * table[["score"]].to_numpy()
    config = _table_config(folder, table, False, target="group", maps=f"{folder}/maps.npy")
    np.save(f"{folder}/maps.npy", maps)
    config["dataset"] |= {"kind": "map", "regions": size}
    return config


def _table_config(folder: str, table: pd.DataFrame, nuisances: bool, **options: Any) -> Config:
    if not nuisances:
        table = table.drop(columns=["site", "mean_fd"])
    write_tsv(f"{folder}/samples.tsv", table)
    return {"dataset": {"source": "table", "path": f"{folder}/samples.tsv", **options}}


def task_study(folder: str) -> Config:
    """Two runs of each of six people, with blocks of faces and houses, and confounds."""
    rng = np.random.default_rng(6)
    for person in range(6):
        for run in (1, 2):
            stem = f"{folder}/p{person}/run{run}"
            conditions = ["faces", "houses", "houses", "faces"]
            events = {"onset": [0, 50, 100, 150], "duration": 44, "trial_type": conditions}
            write_tsv(f"{stem}_events.tsv", events)
            blocks = [coupled_series(rng, 2 * (name == "faces"), 25) for name in conditions]
            confounds = _confounds(rng, 104)
            series = np.vstack([*blocks, coupled_series(rng, 0, 4)])
            series += 0.5 * confounds[["csf"]].to_numpy()
            if person == 0:
                series[10:13] = np.nan  # censored by an earlier tool
            write_tsv(f"{stem}_confounds.tsv", confounds)
            np.save(f"{stem}.npy", series)
    dataset = {
        "source": "files",
        "pattern": f"{folder}/{{subject}}/run{{run}}.npy",
        "confounds_files": f"{folder}/{{subject}}/run{{run}}_confounds.tsv",
        "tr": TR,
        "regions": N_REGIONS,
        "events": {"lag": 4},
        "denoise": {"columns": ["csf", "trans_x"], "detrend": True, "high_pass": 0.008},
    }
    return {"dataset": dataset}


def _confounds(rng: np.random.Generator, n_volumes: int) -> pd.DataFrame:
    """As fMRIPrep names them. One volume has too much motion."""
    motion = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
    columns = {}
    for name in [*motion, "csf", "white_matter"]:
        values = pd.Series(rng.normal(size=n_volumes))
        columns[name] = values
        columns[f"{name}_derivative1"] = values.diff()
        columns[f"{name}_power2"] = values**2
        columns[f"{name}_derivative1_power2"] = values.diff() ** 2
    displacement = rng.uniform(0, 0.18, n_volumes)
    displacement[0] = np.nan
    displacement[rng.integers(20, n_volumes - 20)] = 0.9
    columns["framewise_displacement"] = displacement
    columns["std_dvars"] = rng.uniform(0.8, 1.2, n_volumes)
    columns["cosine00"] = np.cos(np.pi * (np.arange(n_volumes) + 0.5) / n_volumes)
    return pd.DataFrame(columns).round(4)


def _atlas() -> np.ndarray:
    """(n_regions + 2, 4, 4) the labels of `atlas.nii`: four voxels in a slice for each region."""
    labels = np.zeros((N_REGIONS + 2, 4, 4), np.int16)
    labels[1:-1, 1:3, 1:3] = np.arange(1, N_REGIONS + 1)[:, None, None]
    nib.Nifti1Image(labels, _AFFINE).to_filename("atlas.nii")
    return labels


def _painted(rng: np.random.Generator, by_region: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each point with its region's values and some noise. `by_region` has regions first."""
    with_background = np.concatenate([np.zeros_like(by_region[:1]), by_region])
    values = with_background[labels]
    return (100 + values + 0.3 * rng.normal(size=values.shape)).astype(np.float32)


def image_study(folder: str) -> Config:
    """A NIfTI map for each person, and an atlas."""
    rng = np.random.default_rng(7)
    labels = _atlas()
    table = people(16, seed=7)
    table["file"] = table["subject"] + ".nii"
    config = _table_config(folder, table, nuisances=False, target="score")
    for row in table.itertuples():
        activity = rng.normal(size=N_REGIONS)
        activity[:3] += 2 * row.score
        image = nib.Nifti1Image(_painted(rng, activity, labels), _AFFINE)
        image.to_filename(f"{folder}/{row.file}")
    return config | {"parcellation": {"atlas": "atlas.nii"}}


def fmriprep_folder(folder: str) -> None:
    """A film and a resting run of each of five people, with confounds, and `atlas.nii`."""
    rng = np.random.default_rng(8)
    labels = _atlas()
    for person in range(1, 6):
        for level, task in enumerate(["rest", "film"]):
            stem = f"{folder}/sub-0{person}/func/sub-0{person}_task-{task}"
            write_tsv(f"{stem}_desc-confounds_timeseries.tsv", _confounds(rng, 90))
            Path(f"{stem}_desc-confounds_timeseries.json").write_text("{}")
            bold = f"{stem}_space-MNI152NLin2009cAsym_desc-preproc_bold"
            values = _painted(rng, coupled_series(rng, 2 * level, 90).T, labels)
            nib.Nifti1Image(values, _AFFINE).to_filename(f"{bold}.nii.gz")
            Path(f"{bold}.json").write_text(json.dumps({"RepetitionTime": TR}))


def surface_study(folder: str) -> Config:
    """A CIFTI series for each person, and an atlas with a medial wall in each hemisphere."""
    rng = np.random.default_rng(9)
    labels = np.repeat([0, 1, 2, 3, 4, 0, 5, 6, 7, 8], 4)
    left = cifti2.BrainModelAxis.from_surface(np.arange(20), 20, "cortex_left")
    right = cifti2.BrainModelAxis.from_surface(np.arange(20), 20, "cortex_right")
    names = ["???", *(f"{side}_{letter}" for side in "LR" for letter in "abcd")]
    legend = {label: (name, (0, 0, 0, 1)) for label, name in enumerate(names)}
    axes = (cifti2.LabelAxis(["atlas"], [legend]), left + right)
    cifti2.Cifti2Image(labels[None].astype(np.float32), axes).to_filename("atlas.dlabel.nii")

    table = people(12, seed=9)
    table["file"] = table["subject"] + ".dtseries.nii"
    config = _table_config(folder, table, nuisances=False, target="group")
    for row in table.itertuples():
        values = _painted(rng, coupled_series(rng, 3 * (row.group == "patient")).T, labels).T
        axes = (cifti2.SeriesAxis(0, TR, len(values)), left + right)
        cifti2.Cifti2Image(values, axes).to_filename(f"{folder}/{row.file}")
    return config | {"parcellation": {"atlas": "atlas.dlabel.nii"}}
