"""Surface files as Workbench, FreeSurfer and fMRIPrep write them, through nibabel."""

import nibabel as nib
import numpy as np
from nibabel import cifti2, gifti

from tests.data.builders import AFFINE, fmriprep_confounds, write_json, write_tsv

MESH = 40
LABELS = np.repeat([0, 1, 2, 3], 10)
"""Of one hemisphere: a medial wall, and three regions."""
BOTH = np.concatenate([LABELS, np.where(LABELS, LABELS + 3, 0)])
NAMES = ["L_a", "L_b", "L_c", "R_a", "R_b", "R_c"]


def painted(signals, labels=BOTH):
    """(n_volumes, n_points)"""
    return np.pad(np.atleast_2d(signals), [(0, 0), (1, 0)])[:, labels]


def cortex(side, vertices=None, size=MESH):
    vertices = np.arange(size) if vertices is None else vertices
    return cifti2.BrainModelAxis.from_surface(vertices, size, f"cortex_{side}")


def thalamus(voxels, affine=AFFINE):
    return cifti2.BrainModelAxis(
        "thalamus_left", voxel=np.array(voxels), affine=affine, volume_shape=(4, 4, 4)
    )


def write_cifti(path, values, columns=None, rows=None):
    columns = cortex("left") + cortex("right") if columns is None else columns
    rows = cifti2.SeriesAxis(0, 2.0, len(values)) if rows is None else rows
    path.parent.mkdir(parents=True, exist_ok=True)
    cifti2.Cifti2Image(np.asarray(values, np.float32), (rows, columns)).to_filename(path)
    return path


def write_dlabel(path, labels=BOTH, names=NAMES, columns=None):
    table = {key: (name, (0, 0, 0, 1)) for key, name in enumerate(["???", *names])}
    return write_cifti(path, labels[None], columns, cifti2.LabelAxis(["atlas"], [table]))


def write_gifti(path, values, **meta):
    path.parent.mkdir(parents=True, exist_ok=True)
    arrays = [gifti.GiftiDataArray(np.float32(row)) for row in values]
    gifti.GiftiImage(meta=gifti.GiftiMetaData(meta), darrays=arrays).to_filename(path)
    return path


def write_mgh(path, values):
    nib.MGHImage(np.float32(values).squeeze().T[:, None, None], np.eye(4)).to_filename(path)
    return path


def write_halves(folder, name, values):
    """`name` has {} for the hemisphere."""
    is_gifti = name.endswith(".gii")
    halves = zip("LR" if is_gifti else ("lh", "rh"), np.hsplit(values, 2), strict=True)
    write = write_gifti if is_gifti else write_mgh
    return [write(folder / name.format(side), half) for side, half in halves]


def write_annots(folder):
    """With the same names in both hemispheres, as FreeSurfer's own have."""
    colours = np.column_stack([np.arange(1, 5), np.zeros((4, 3), int)])
    files = {"left": folder / "lh.atlas.annot", "right": folder / "rh.atlas.annot"}
    for path in files.values():
        nib.freesurfer.write_annot(path, LABELS, colours, ["unknown", "a", "b", "c"])
    return {side: str(path) for side, path in files.items()}


def write_fmriprep_surfaces(root, runs, tr=2.0):
    """Each run as `den-91k` and as `hemi-` files, with its confounds."""
    for seed, (stem, series) in enumerate(runs.items()):
        folder, values = root / stem.split("_")[0] / "func", painted(series)
        write_cifti(folder / f"{stem}_space-fsLR_den-91k_bold.dtseries.nii", values)
        write_halves(folder, stem + "_hemi-{}_space-fsaverage5_bold.func.gii", values)
        for name in ("space-fsLR_den-91k", "hemi-L_space-fsaverage5", "hemi-R_space-fsaverage5"):
            write_json(folder / f"{stem}_{name}_bold.json", RepetitionTime=tr)
        confounds = fmriprep_confounds(seed, len(series))
        write_tsv(folder / f"{stem}_desc-confounds_timeseries.tsv", confounds)
