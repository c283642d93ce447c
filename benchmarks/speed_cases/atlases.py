"""Signals of overlapping maps and of spheres from a 4D run, beside nilearn's maskers.

Both sides get the same run, brain mask and atlas, and are timed from files to signals. The maps are
on the run's grid already, which spares nilearn its slowest step.
"""

import os
import sys
from pathlib import Path

import nibabel
import numpy as np

from benchmarks.comparing import report
from benchmarks.measuring import isolated

SHAPE = (91, 109, 91)
AFFINE = np.array([[2.0, 0, 0, -90], [0, 2, 0, -126], [0, 0, 2, -72], [0, 0, 0, 1]])
N_VOLUMES = 200


def write_run(folder, n_volumes):
    """Write noise in the MNI brain at 2 mm, and its mask."""
    from nilearn.datasets import load_mni152_brain_mask

    from graphfmri.data.brain.geometry.label_volumes import on_grid

    template = load_mni152_brain_mask()
    mask = on_grid(np.uint8(template.dataobj), template.affine, SHAPE, AFFINE)
    nibabel.Nifti1Image(mask, AFFINE).to_filename(folder / "mask.nii.gz")
    volumes = np.zeros((*SHAPE, n_volumes), np.float32, order="F")
    noise = np.random.default_rng(0).standard_normal((mask.sum(), n_volumes), np.float32)
    volumes[mask > 0] = 1000 + 10 * noise
    nibabel.Nifti1Image(volumes, AFFINE).to_filename(folder / "bold.nii.gz")


def write_difumo(folder):
    """Write DiFuMo's 64 maps on the run's grid."""
    from graphfmri.data.brain.atlases import load_atlas
    from graphfmri.data.brain.parcellation import Parcellation

    source = Path(os.environ.get("GRAPHFMRI_DATA", ""), "atlases/difumo64_3mm.nii.gz")
    if not source.exists():
        sys.exit("This case needs the test data in GRAPHFMRI_DATA.")
    (resampled,) = load_atlas(Parcellation(atlas=source)).volume.on_image(SHAPE, AFFINE).parts
    maps = np.zeros((np.prod(SHAPE), 64), np.float32, order="F")
    maps[resampled.voxels] = resampled.weights.toarray()
    image = nibabel.Nifti1Image(maps.reshape((*SHAPE, 64), order="F"), AFFINE)
    image.to_filename(folder / "maps.nii.gz")


def our_signals(measurement, folder, atlas):
    import nilearn.datasets  # noqa: F401 (imports are left out)

    from graphfmri.data.brain.atlases import load_atlas
    from graphfmri.data.brain.parcellation import Parcellation
    from graphfmri.data.formats.nifti import open_image
    from graphfmri.data.study.scans.images import StoredNodes, VolumeAverager
    from graphfmri.runtime.cache import Cache

    cache = Cache(folder / "cache")
    with measurement.timing():
        nodes = StoredNodes.of(load_atlas(Parcellation(atlas=atlas)), cache)
        run = open_image(folder / "bold.nii.gz")
        measurement.result = VolumeAverager(run, cache, nodes, folder / "mask.nii.gz").average(None)


def maps_masker(measurement, folder):
    from nilearn.maskers import NiftiMapsMasker

    with measurement.timing():
        masker = NiftiMapsMasker(
            folder / "maps.nii.gz", folder / "mask.nii.gz", standardize=None, reports=False
        )
        measurement.result = masker.fit_transform(folder / "bold.nii.gz")


def spheres_masker(measurement, folder):
    from nilearn.datasets import fetch_coords_power_2011
    from nilearn.maskers import NiftiSpheresMasker

    with measurement.timing():
        centres = fetch_coords_power_2011().rois[["x", "y", "z"]].to_numpy()
        masker = NiftiSpheresMasker(
            centres, 5, folder / "mask.nii.gz", allow_overlap=True, standardize=None, reports=False
        )
        measurement.result = masker.fit_transform(folder / "bold.nii.gz")


def maps_and_spheres(folder):
    write_run(folder, N_VOLUMES)
    write_difumo(folder)
    for title, atlas, masker in (
        ("DiFuMo's 64 maps", folder / "maps.nii.gz", maps_masker),
        ("Power's 264 spheres", "power", spheres_masker),
    ):
        own = isolated(our_signals, folder, atlas)
        other = isolated(masker, folder)
        tolerance = 1e-5 * np.abs(own.result).max()  # nilearn computes in single precision
        case = f"{title}, 2 mm, {N_VOLUMES} volumes"
        report(case, own, other, "3x, in a quarter of the memory", own.result, tolerance)


CASES = (maps_and_spheres,)
