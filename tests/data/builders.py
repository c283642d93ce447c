"""Folders as users and downloaders leave them, built around given signals."""

import json
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from graphfmri.config.loading import load_dataset
from graphfmri.data.formats.nifti import open_image
from graphfmri.data.sources.listing import Context
from graphfmri.data.sources.registry import SOURCES
from graphfmri.data.study.building import build_study, select
from graphfmri.data.study.scans.images import StoredNodes, VolumeAverager
from graphfmri.runtime.cache import Cache

AFFINE = np.array([[3.0, 0, 0, -12], [0, 3, 0, -12], [0, 0, 3, -12], [0, 0, 0, 1]])
SPACE = "MNI152NLin2009cAsym"
MOTION = [f"{motion}_{axis}" for motion in ("trans", "rot") for axis in "xyz"]
XCPD_NAMINGS = {
    "0.6": "atlas-{atlas}_timeseries.tsv",
    "0.7": "seg-{atlas}_stat-mean_timeseries.tsv",
    "26.0": "atlas-{atlas}_stat-mean_timeseries.tsv",
}


def load(executor, atlas=None, call=None, **section):
    """Return the study of a `dataset` section, whose source is `table` unless it says otherwise.

    `call` holds further arguments of `build_study`, the `target`'s use and a simulator's `draw`.
    """
    arguments = dict(call or {})
    section = {"source": "table", **section}
    dataset = SOURCES[section["source"]].model_validate(section)
    context = Context(executor.cache, draw=arguments.pop("draw", 0))
    selection = select(dataset, context, use=arguments.pop("target", "required"))
    return build_study(selection, atlas, executor, **arguments)


def load_section(executor, section):
    """Return the study of a section that goes through the config's loader, as a pool's must."""
    dataset, _ = load_dataset({"dataset": section})
    return build_study(select(dataset, Context(executor.cache)), None, executor)


def region_averages(path, atlas):
    """Return an image's (n_volumes, n_regions) means over an atlas."""
    with tempfile.TemporaryDirectory() as folder:
        cache = Cache(Path(folder))
        return VolumeAverager(open_image(path), cache, StoredNodes.of(atlas, cache)).average(None)


def noise(seed, n_volumes=40, n_regions=6):
    """Return (n_volumes, n_regions) standard normal values, the same for the same seed."""
    return np.random.default_rng(seed).normal(size=(n_volumes, n_regions))


def write_tsv(path, table):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(table).to_csv(path, sep="\t", index=False, na_rep="n/a")
    return path


def write_json(path, **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(fields))
    return path


def write_study(folder, arrays, **columns):
    """Save the arrays as scan0.npy, scan1.npy and so on, and return the path of their table."""
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"scan{number}.npy" for number in range(len(arrays))]
    for name, array in zip(names, arrays, strict=True):
        np.save(folder / name, array)
    return write_table(folder, names, **columns)


def write_table(folder, files, **columns):
    """Return the path of a new sample table. By default people differ, and classes alternate."""
    defaults = {
        "file": list(map(str, files)),
        "subject": [f"p{number}" for number in range(len(files))],
        "group": ["ab"[number % 2] for number in range(len(files))],
    }
    return write_tsv(folder / "samples.tsv", defaults | columns)


def write_image(path, values, affine=AFFINE, tr=None, unit="sec"):
    image = nib.Nifti1Image(np.asarray(values), affine)
    if tr is not None:
        image.header["pixdim"][4] = tr
        image.header.set_xyzt_units("mm", unit)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)
    return path


def slab_labels(n_regions):
    """Return (n_regions + 2, 4, 4) labels: a slice for each region, in a border of background."""
    labels = np.zeros((n_regions + 2, 4, 4), np.int16)
    labels[1:-1, 1:3, 1:3] = np.arange(1, n_regions + 1)[:, None, None]
    return labels


def paint(signals, labels):
    """Return voxels that hold their region's map (n_regions,) or series (n_volumes, n_regions)."""
    by_region = np.asarray(signals, float).T
    return np.concatenate([np.zeros_like(by_region[:1]), by_region])[labels]


def fmriprep_confounds(seed, n_volumes, non_steady=0):
    """Return random confounds under fMRIPrep's names, in which `scrubbing` censors nothing."""
    random = np.random.default_rng(seed)
    table = {}
    for name in [*MOTION, "csf", "white_matter", "global_signal"]:
        values = pd.Series(random.normal(size=n_volumes))
        table[name] = values
        table[f"{name}_derivative1"] = values.diff()
        table[f"{name}_power2"] = values**2
        table[f"{name}_derivative1_power2"] = values.diff() ** 2
    table["framewise_displacement"] = [np.nan, *random.uniform(0, 0.3, n_volumes - 1)]
    table["std_dvars"] = [np.nan, *random.uniform(0.8, 1.2, n_volumes - 1)]
    table["cosine00"] = np.cos(np.pi * (np.arange(n_volumes) + 0.5) / n_volumes)
    for component in range(6):
        table[f"a_comp_cor_{component:02}"] = random.normal(size=n_volumes)
    for volume in range(non_steady):
        is_this_volume = np.arange(n_volumes) == volume
        table[f"non_steady_state_outlier{volume:02}"] = is_this_volume.astype(int)
    return pd.DataFrame(table)


def write_fmriprep(
    root, runs, labels, tr=2.0, spaces=(SPACE,), confounds="timeseries", affine=AFFINE
):
    """Write fMRIPrep's folder, and return the paths of its confounds files.

    `runs` maps stems such as `sub-01_task-rest` to (n_volumes, n_regions) series. Only the sidecars
    have the right TR.
    """
    files = []
    for seed, (stem, series) in enumerate(runs.items()):
        folder = _func_folder(root, stem)
        for space in spaces:
            name = f"{stem}_space-{space}_res-2_desc"
            write_image(folder / f"{name}-preproc_bold.nii.gz", paint(series, labels), affine, tr=1)
            write_json(folder / f"{name}-preproc_bold.json", RepetitionTime=tr)
            write_image(folder / f"{name}-brain_mask.nii.gz", np.ones_like(labels), affine)
        path = folder / f"{stem}_desc-confounds_{confounds}.tsv"
        files.append(write_tsv(path, fmriprep_confounds(seed, len(series))))
        masks = ["combined"] * 4 + ["CSF", "WM"]
        components = {f"a_comp_cor_{n:02}": {"Mask": mask} for n, mask in enumerate(masks)}
        write_json(path.with_suffix(".json"), **components)
    return files


def write_xcpd(root, runs, version="26.0", tr=2.0, atlases=("Glasser",), censored=()):
    """Write XCP-D's folder of `runs`. The `censored` volumes are removed, as in its linc mode."""
    for stem, series in runs.items():
        folder = _func_folder(root, stem)
        is_censored = np.isin(np.arange(len(series)), censored)
        names = [f"Parcel_{region + 1}" for region in range(series.shape[1])]
        table = pd.DataFrame(series[~is_censored], columns=names)
        for atlas in atlases:
            name = f"{stem}_space-{SPACE}_{XCPD_NAMINGS[version].format(atlas=atlas)}"
            write_tsv(folder / name, table)
            matrix = name.replace("stat-mean_", "").replace("timeseries", "stat-pearson_relmat")
            table.corr().to_csv(folder / matrix, sep="\t", index_label="Node", na_rep="n/a")
        write_json(
            folder / f"{stem}_space-{SPACE}_res-2_desc-denoised_bold.json", RepetitionTime=tr
        )
        write_tsv(
            folder / f"{stem}_outliers.tsv", {"framewise_displacement": is_censored.astype(int)}
        )
        motion = np.where(is_censored, 1.125, 0.125)
        write_tsv(folder / f"{stem}_motion.tsv", {"framewise_displacement": motion})


def _func_folder(root, stem):
    parts = [part for part in stem.split("_") if part.startswith(("sub-", "ses-"))]
    return root.joinpath(*parts, "func")


def write_neurovault(data, collection, maps, metadata, affine=AFFINE, downloaded=None):
    """Write nilearn's cache of a collection, whose download stopped after `downloaded` images."""
    folder = data / "neurovault" / f"collection_{collection}"
    write_json(folder / "collection_metadata.json", id=collection, number_of_images=len(maps))
    for number, (values, fields) in enumerate(list(zip(maps, metadata, strict=True))[:downloaded]):
        image = 98 + number  # crosses 100, where text and numbers sort differently
        write_image(folder / f"image_{image}.nii.gz", values, affine)
        path = folder / f"image_{image}_metadata.json"
        write_json(path, id=image, collection_id=collection, **fields)
    return folder


def write_adhd(data, runs, affine=AFFINE):
    """Write nilearn's cache of ADHD, with a person for each 4D array. TRs alternate 2 and 2.5."""
    from nilearn.datasets.func import adhd_ids

    ids = adhd_ids()[: len(runs)]
    for number, (person, values) in enumerate(zip(ids, runs, strict=True)):
        folder = data / "adhd" / "data" / person
        path = folder / f"{person}_rest_tshift_RPI_voreg_mni.nii.gz"
        write_image(path, values, affine, tr=2 + number % 2 / 2)
        n_volumes = values.shape[3]
        regressors = pd.DataFrame(noise(900 + number, n_volumes, 2), columns=["csf", "wm"])
        regressors = regressors.assign(constant=1.0, linearTrend=np.arange(n_volumes))
        write_tsv(folder / f"{person}_regressors.csv", regressors)
    people = pd.DataFrame({"Subject": list(map(int, ids)), "adhd": np.arange(len(ids)) % 2})
    people[::-1].to_csv(data / "adhd" / "ADHD200_40subs_motion_parameters_and_phenotypics.csv")


def write_development(data, runs, affine=AFFINE):
    """Write nilearn's cache of that dataset, with a person for each 4D array, the last an adult."""
    folder = data / "development_fmri"
    ids = [f"sub-pixar{number + 1:03}" for number in range(len(runs))]
    for seed, (person, values) in enumerate(zip(ids, runs, strict=True)):
        stem = f"{person}_task-pixar"
        write_image(folder / f"{stem}_space-{SPACE}_desc-preproc_bold.nii.gz", values, affine, tr=1)
        confounds = fmriprep_confounds(seed, values.shape[3])
        write_tsv(folder / f"{stem}_desc-confounds_regressors.tsv", confounds)
    people = {"participant_id": ids, "Child_Adult": ["child"] * (len(ids) - 1) + ["adult"]}
    others = {"Age": range(5, 5 + len(ids)), "AgeGroup": "any", "Gender": "F", "Handedness": "R"}
    write_tsv(folder / "participants.tsv", people | others)


def write_basc(data, labels, resolution=444, version="asym", affine=AFFINE):
    """Write nilearn's cache of BASC with these labels, and return the image's path."""
    folder = data / "basc_multiscale_2015" / f"template_cambridge_basc_multiscale_nii_{version}"
    name = f"template_cambridge_basc_multiscale_{version}_scale{resolution:03}.nii.gz"
    return write_image(folder / name, labels, affine)
