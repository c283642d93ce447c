"""Write the tutorial's folder `my_study/`, from two sites of ABIDE (Di Martino et al. 2014).

The first call downloads their regional series. They are for non-commercial use.
"""

import shutil
from pathlib import Path

import pandas as pd

import graphfmri
from graphfmri.data.sources.listing import REGION_TABLES
from graphfmri.runtime.folders import data_folder

SITES = ["NYU", "USM"]
STUDY = Path("my_study")


def download() -> None:
    """Fetch the sites' series, as checking any config on them does."""
    dataset = {"source": "abide", "where": {"SITE_ID": SITES}}
    graphfmri.check({"dataset": dataset, "features": "direct", "model": "ridge"})


def write_study() -> None:
    """Copy the series under plain names, with a table of the people and one of the regions."""
    abide = data_folder() / "ABIDE_pcp"
    people = pd.read_csv(abide / "Phenotypic_V1_0b_preprocessed1.csv")
    (STUDY / "series").mkdir(parents=True)
    rows = []
    for person in people[people.SITE_ID.isin(SITES)].itertuples():
        series = abide / "cpac/nofilt_noglobal" / f"{person.FILE_ID}_rois_ho.1D"
        if not series.is_file():  # it failed ABIDE's checks of quality
            continue
        shutil.copyfile(series, STUDY / "series" / f"sub-{person.SUB_ID}.1D")
        rows.append(
            {
                "subject": f"sub-{person.SUB_ID}",
                "group": "autism" if person.DX_GROUP == 1 else "control",
                "age": round(person.AGE_AT_SCAN, 1),
                "sex": "M" if person.SEX == 1 else "F",
                "site": person.SITE_ID,
                "mean_fd": round(person.func_mean_fd, 3),
            }
        )
    pd.DataFrame(rows).to_csv(STUDY / "participants.csv", index=False)
    shutil.copyfile(REGION_TABLES / "abide_ho.tsv", STUDY / "regions.tsv")
    print(f"Wrote {len(rows)} people to {STUDY}/")


if __name__ == "__main__":
    if STUDY.exists():
        raise SystemExit(f"{STUDY}/ exists already. Move it away, or work in another folder.")
    download()
    write_study()
