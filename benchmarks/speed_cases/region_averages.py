"""Averaging volumes and surfaces over regions."""

import numpy as np

from benchmarks import workloads
from benchmarks.comparing import peer, report
from benchmarks.measuring import isolated


def region_means(measurement, path):
    from graphfmri.data.brain.atlases import Parcellation, load_atlas
    from graphfmri.data.formats.nifti import open_image
    from graphfmri.data.study.scans.images import StoredNodes, VolumeAverager
    from graphfmri.runtime.cache import Cache

    cache = Cache(path.with_name("cache"))
    with measurement.timing():
        atlas = load_atlas(Parcellation(atlas=path.with_name("atlas.nii.gz")))
        averager = VolumeAverager(open_image(path), cache, StoredNodes.of(atlas, cache))
        measurement.result = averager.average(None)


def averages(folder):
    path = folder / "bold.nii.gz"
    workloads.bold_run(path, 200)
    own, other = isolated(region_means, path), isolated(peer, "labels_masker", path)
    workloads.bold_run(path, 800)
    own.note = f"{isolated(region_means, path).megabytes:.0f} MB at 800 volumes"
    report("Region averages, 2 mm, 200 volumes", own, other, "4x", own.result, 1e-3)


def dense_means(measurement, path):
    from graphfmri.data.brain.atlases import Parcellation, load_atlas
    from graphfmri.data.brain.geometry.point_averages import average_points
    from graphfmri.data.formats.surface_files import open_surface
    from graphfmri.data.study.scans.images import StoredNodes
    from graphfmri.data.study.scans.surface_scans import SurfaceAverager
    from graphfmri.runtime.cache import Cache

    cache = Cache(path.with_name("cache"))
    nodes = StoredNodes.of(
        load_atlas(Parcellation(atlas=path.with_name("atlas.dlabel.nii"))), cache
    )
    average_points([np.ones((1, 1), np.float32)], np.ones(1, int), 1)
    with measurement.timing():
        measurement.result = SurfaceAverager(open_surface(path), cache, nodes).average(None)


def dense_reading(measurement, path):
    from nibabel import cifti2  # noqa: F401 (imports are left out)

    from graphfmri.data.formats.surface_files import open_surface

    with measurement.timing():
        measurement.result = sum(map(len, open_surface(path).chunks()))


def dense_run(folder):
    workloads.dense_run(path := folder / "run.dtseries.nii")
    own = isolated(dense_means, path)
    own.note = f"only reading takes {isolated(dense_reading, path).seconds:.2f} s"
    for dtype in ("float64", "float32"):
        other = isolated(peer, "dense_means", path, dtype)
        case = f"Region averages, 91,282 x 1200, against nibabel in {dtype}"
        report(case, own, other, "3x, 300 MB", own.result, 0.01)


CASES = (averages, dense_run)
