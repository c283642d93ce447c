"""Real studies at two sizes, ten times apart, saved so that a script reads them in one line."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

SIZES = {"small": 10, "large": 1}
"""A study of each size keeps one in so many samples."""

TR = 2.0  # as if all sites had it, so that no script has to resample
_ABIDE_SITES = ["NYU", "USM", "UCLA_1", "PITT", "YALE", "KKI"]
_NARROW_REGIONS = 60  # so that even the small study has fewer features than training rows


@dataclass(frozen=True)
class RealStudy:
    """A folder with `graph.npy`, `samples.csv`, and `maps.npy` unless that table names files.

    The table has a `subject`, two classes in `group`, and a `quantity`.
    """

    folder: Path

    @property
    def table(self):
        return pd.read_csv(self.folder / "samples.csv")

    @property
    def graph(self):
        return self.folder / "graph.npy"

    @property
    def maps(self):
        return self.folder / "maps.npy"

    def dataset(self, target):
        """Return the `dataset` section that predicts the column `target`."""
        dataset = {
            "source": "table",
            "path": str(self.folder / "samples.csv"),
            "target": target,
            "nuisance": "keep",
        }
        if self.maps.exists():
            return dataset | {"maps": str(self.maps)}
        if "tr" in self.table:
            return dataset | {"regions": len(np.load(self.graph))}
        return dataset


def _data():
    return Path(os.environ["GRAPHFMRI_DATA"])


def series(folder, one_in):
    """The 368 text files of six ABIDE sites that have all 111 regions, with diagnosis and age."""
    people = pd.read_csv(_data() / "ABIDE_pcp/Phenotypic_V1_0b_preprocessed1.csv")
    people = people[people.SITE_ID.isin(_ABIDE_SITES)]
    paths = _data() / "ABIDE_pcp/cpac/nofilt_noglobal" / (people.FILE_ID + "_rois_ho.1D")
    people = people.assign(path=paths)[[path.exists() for path in paths]][::one_in]
    scans = [np.loadtxt(path) for path in people.path]
    is_whole = [np.ptp(scan, axis=0).all() for scan in scans]  # a script fails on a flat region
    people = people[is_whole]
    scans = [scan for scan, whole in zip(scans, is_whole, strict=True) if whole]
    columns = {
        "file": people.path,
        "subject": people.SUB_ID,
        "tr": TR,
        "group": people.DX_GROUP - 1,
        "quantity": people.AGE_AT_SCAN,
    }
    pd.DataFrame(columns).to_csv(folder / "samples.csv", index=False)
    _save_graph(folder, np.mean([np.corrcoef(scan.T) for scan in scans], axis=0))


def maps(folder, one_in, n_regions=122):
    """1012 trials of heat pain in 33 people: each rating, and whether it is above the median."""
    trials = pd.read_csv(_data() / "pain_ratings/trials.tsv", sep="\t")[::one_in]
    values = pd.read_csv(_data() / "pain_ratings/trials_maps.tsv", sep="\t").to_numpy()
    values = np.nan_to_num(values[:, :n_regions])
    np.save(folder / "maps.npy", values[::one_in])
    columns = {
        "subject": trials.subject,
        "group": (trials.rating > trials.rating.median()).astype(int),
        "quantity": trials.rating,
    }
    pd.DataFrame(columns).to_csv(folder / "samples.csv", index=False)
    _save_graph(folder, np.corrcoef(values.T))


def narrow_maps(folder, one_in):
    """Those trials in 60 of their regions."""
    maps(folder, one_in, _NARROW_REGIONS)


def images(folder, one_in):
    """24 images of heat and warmth at 4 mm. The large study has ten noisy copies of each."""
    import nibabel

    random = np.random.default_rng(0)
    originals = pd.read_csv(_data() / "heat_maps/samples.tsv", sep="\t")
    rows = []
    for original in originals.itertuples():
        image = nibabel.load(_data() / "heat_maps" / original.file).slicer[::2, ::2, ::2]
        values = np.nan_to_num(image.get_fdata(dtype=np.float32))
        for copy in range(SIZES["small"] // one_in):
            noise = random.normal(0, values.std() * min(copy, 1), values.shape) * (values != 0)
            file = f"{len(rows)}.nii"
            nibabel.Nifti1Image(np.float32(values + noise), image.affine).to_filename(folder / file)
            rows.append((file, f"{original.subject}-{copy}", int(original.condition == "heat")))
    table = pd.DataFrame(rows, columns=["file", "subject", "group"])
    table.to_csv(folder / "samples.csv", index=False)


def _save_graph(folder, correlations):
    weights = np.maximum(correlations, 0)
    np.fill_diagonal(weights, 0)
    np.save(folder / "graph.npy", weights)


def write_study(write, size, scratch):
    """Return the study that the function `write` makes at this size. It is written only once."""
    folder = scratch / f"{write.__name__}-{size}"
    if not folder.exists():
        folder.mkdir()
        write(folder, SIZES[size])
    return RealStudy(folder)
