"""Simulated datasets of the sizes that the benchmarks name. Each returns its config."""

import nibabel
import numpy as np
import pandas as pd


def paper_2_maps(folder):
    """605 maps of 121 subjects in 523 regions, and a graph."""
    random = np.random.default_rng(0)
    loadings = random.normal(size=(40, 523)) / np.sqrt(40)
    factors = random.normal(size=(605, 40))
    np.save(folder / "maps.npy", factors @ loadings + random.normal(size=(605, 523)))
    np.save(folder / "graph.npy", loadings.T @ loadings)
    rating = factors[:, :5].sum(axis=1) / 2 + random.normal(size=605)
    pd.DataFrame({"subject": np.arange(605) // 5, "y": rating}).to_csv(
        folder / "samples.csv", index=False
    )
    return {
        "dataset": _table(folder) | {"maps": str(folder / "maps.npy")},
        "graph": {"method": "file", "path": str(folder / "graph.npy")},
        "features": "sgwt",
        "model": {
            "method": "lasso",
            "pca": 121,
            "alpha": {"tune": np.logspace(1, -2, 20).tolist()},
        },
        "cv": "leave_one_subject_out",
    }


def scans(folder, n_scans, n_regions, per_subject=1, n_volumes=200):
    """Series with a few shared networks, which differ slightly between two classes."""
    random = np.random.default_rng(0)
    common, change = random.normal(size=(2, 6, n_regions)) * np.array([0.4, 0.025])[:, None, None]
    files = [f"{scan}.npy" for scan in range(n_scans)]
    for scan, file in enumerate(files):
        if scan % per_subject == 0:
            personal = random.normal(0, 0.15, common.shape)
        networks = random.normal(size=(n_volumes, 6)) @ (common + personal + scan % 2 * change)
        np.save(folder / file, (networks + random.normal(size=networks.shape)).astype(np.float32))
    _write_samples(folder, files, per_subject)
    return {"dataset": _table(folder) | {"regions": n_regions}, "features": "direct"}


def fine_atlas(folder, n_scans=120, n_regions=1000):
    """Such scans, of regions that have names, seven networks in each half, and coordinates."""
    networks = np.array(["Vis", "SomMot", "DorsAttn", "SalVentAttn", "Limbic", "Cont", "Default"])
    half = n_regions // 2
    network_of_region = networks[np.arange(n_regions) % half * len(networks) // half]
    names = [f"{network}_{number}" for number, network in enumerate(network_of_region, 1)]
    regions = pd.DataFrame({"name": names, "network": network_of_region})
    places = np.random.default_rng(1).uniform([-60, -90, -30], [60, 60, 60], (n_regions, 3))
    regions[["x", "y", "z"]] = places.round()
    regions.to_csv(folder / "regions.tsv", sep="\t", index=False)
    parcellation = {"names": str(folder / "regions.tsv")}
    return scans(folder, n_scans, n_regions) | {"parcellation": parcellation}


def biobank(folder, n_scans, n_regions=200, n_volumes=100):
    """Twenty sites, whose share of patients runs from 30% to 70%. The diagnosis, age, sex and site
    each change the networks."""
    random = np.random.default_rng(0)
    site, age = np.arange(n_scans) % 20, random.uniform(45, 80, n_scans).round(1)
    male = random.integers(2, size=n_scans)
    y = 1 * (random.random(n_scans) < 0.3 + 0.4 * site / 19)
    common, *changes = random.normal(size=(24, 6, n_regions))
    for scan in range(n_scans):
        own = 0.4 * common + random.normal(0, 0.15, common.shape) + 0.008 * y[scan] * changes[20]
        own += 0.03 * (
            changes[site[scan]] + male[scan] * changes[21] + age[scan] / 20 * changes[22]
        )
        networks = random.normal(size=(n_volumes, 6)) @ own
        noise = random.standard_normal(networks.shape, np.float32)
        np.save(folder / f"{scan}.npy", networks.astype(np.float32) + noise)
    columns = {"site": site, "age": age, "sex": np.array(["F", "M"])[male], "y": y}
    table = pd.DataFrame({"file": [f"{scan}.npy" for scan in range(n_scans)], **columns})
    table.rename_axis("subject").to_csv(folder / "samples.csv")
    return {
        "dataset": _table(folder) | {"regions": n_regions},
        "features": "direct",
        "model": {"method": "ridge", "covariates": ["age", "sex"]},
    }


def voxel_maps(folder, n_maps=800):
    """Images of 200,000 voxels, four for each subject."""
    random = np.random.default_rng(0)
    pattern = 0.02 * random.normal(size=(50, 80, 50))
    files = [f"{scan}.nii" for scan in range(n_maps)]
    for scan, file in enumerate(files):
        values = random.standard_normal(pattern.shape, np.float32) + scan % 2 * pattern
        nibabel.Nifti1Image(values.astype(np.float32), np.diag([2.0, 2, 2, 1])).to_filename(
            folder / file
        )
    _write_samples(folder, files, 4)
    return {"dataset": _table(folder), "features": "voxels"}


def bold_run(path, n_volumes):
    """A 2 mm run of noise inside an ellipsoid, and an atlas of 8 x 8 x 8 blocks of it."""
    shape, affine = (91, 109, 91), np.diag([2.0, 2, 2, 1])
    grid = np.indices(shape) / np.array(shape)[:, None, None, None]
    inside = ((grid - 0.5) ** 2).sum(axis=0) < 0.4**2
    labels = (1 + np.ravel_multi_index((grid * 8).astype(int), (8, 8, 8))) * inside
    nibabel.Nifti1Image(labels.astype(np.int16), affine).to_filename(path.with_name("atlas.nii.gz"))
    volumes = np.zeros((*shape, n_volumes), np.float32, order="F")
    volumes[inside] = 1000 + np.random.default_rng(0).standard_normal(
        (inside.sum(), n_volumes), np.float32
    )
    nibabel.Nifti1Image(volumes, affine).to_filename(path)


def dense_run(path, n_volumes=1200):
    """91,282 points as in HCP's files, and an atlas of 400 cortical and 19 subcortical regions."""
    from nibabel import cifti2

    random, axis = np.random.default_rng(0), cifti2.BrainModelAxis
    left, right = (
        axis.from_surface(np.sort(random.permutation(32492)[:count]), 32492, f"cortex_{side}")
        for side, count in (("left", 29696), ("right", 29716))
    )
    inside = np.arange(91 * 109 * 91).reshape(91, 109, 91) < 31870
    columns = left + right + axis.from_mask(inside, "thalamus_left", np.diag([2.0, 2, 2, 1]))
    # Neighbours on a mesh come in runs of about ten vertices.
    cortical = np.repeat(random.integers(1, 401, 5942), 10)[:59412]
    labels = np.append(cortical, 401 + np.arange(31870) * 19 // 31870)
    table = {key: (str(key), (0, 0, 0, 1)) for key in range(420)}
    atlas = cifti2.Cifti2Image(
        np.float32(labels[None]), (cifti2.LabelAxis(["a"], [table]), columns)
    )
    atlas.to_filename(path.with_name("atlas.dlabel.nii"))
    values = 1000 + random.standard_normal((len(labels), n_volumes), np.float32).T
    cifti2.Cifti2Image(values, (cifti2.SeriesAxis(0, 0.72, n_volumes), columns)).to_filename(path)


def _write_samples(folder, files, per_subject):
    rows = np.arange(len(files))
    columns = {"file": files, "subject": rows // per_subject, "y": rows % 2}
    pd.DataFrame(columns).to_csv(folder / "samples.csv", index=False)


def _table(folder):
    return {"source": "table", "path": str(folder / "samples.csv"), "target": "y"}
