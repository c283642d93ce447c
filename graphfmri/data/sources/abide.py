"""Regional series of ABIDE Preprocessed (C-PAC), through nilearn."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import pandas as pd

from graphfmri.data.brain.atlas_citations import ATLAS_CITATIONS
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import REGION_TABLES, Context, Listing, Scan, downloading
from graphfmri.data.table.columns import matches
from graphfmri.data.table.tables import read_table
from graphfmri.options import Citation, Cite, Phrase, Setting, phrase
from graphfmri.runtime.folders import data_folder

SITE_TRS = {
    **dict.fromkeys(["caltech", "cmu_a", "nyu", "sdsu", "stanford", "trinity"], 2.0),
    **dict.fromkeys(["um_1", "um_2", "usm", "yale"], 2.0),
    **dict.fromkeys(["cmu_b", "olin", "pitt"], 1.5),
    **dict.fromkeys(["leuven_1", "leuven_2"], 1.667),
    **dict.fromkeys(["kki", "ohsu"], 2.5),
    **dict.fromkeys(["max_mun", "ucla_1", "ucla_2"], 3.0),
    "sbl": 2.2,
}
"""Seconds, by the start of FILE_ID where a site changed its protocol, and else by SITE_ID."""

# The raters' verdicts that count as passed; nilearn's `quality_checked` keeps the same.
_PASSING_VERDICTS = {
    "qc_rater_1": ["OK"],
    "qc_anat_rater_2": ["OK", "maybe"],
    "qc_func_rater_2": ["OK", "maybe"],
    "qc_anat_rater_3": ["OK"],
    "qc_func_rater_3": ["OK"],
}
_DI_MARTINO = Citation(
    short="Di Martino et al. 2014",
    full="Di Martino A et al. (2014). The autism brain imaging data exchange: towards a "
    "large-scale evaluation of the intrinsic brain architecture in autism. Molecular Psychiatry "
    "19, 659-667.",
)
_CRADDOCK = Citation(
    short="Craddock et al. 2013",
    full="Craddock C et al. (2013). The Neuro Bureau Preprocessing Initiative: open sharing of "
    "preprocessed neuroimaging data and derivatives. Neuroinformatics 2013.",
)
# Each derivative's atlas in words, and among the named atlases if it has a reference there.
_ATLASES = {
    "rois_aal": ("AAL", "aal"),
    "rois_cc200": ("Craddock 200", None),
    "rois_cc400": ("Craddock 400", None),
    "rois_dosenbach160": ("Dosenbach", "dosenbach"),
    "rois_ez": ("Eickhoff-Zilles", None),
    "rois_ho": ("Harvard-Oxford", "harvard_oxford"),
    "rois_tt": ("Talairach-Tournoux", None),
}


class AbideSource(Dataset):
    """Regional resting series of people with autism and controls, from ABIDE Preprocessed."""

    source: Literal["abide"] = "abide"
    target: str | None = "DX_GROUP"
    """A column of the phenotype table; in `DX_GROUP`, 1 is autism and the positive class."""
    derivative: Literal[
        "rois_aal", "rois_cc200", "rois_cc400", "rois_dosenbach160", "rois_ez", "rois_ho", "rois_tt"
    ] = "rois_ho"
    """The atlas that the series were averaged over."""
    band_pass_filtering: bool = False
    """Take the series that were filtered to 0.01-0.1 Hz."""
    global_signal_regression: bool = False
    """Take the series from which the global signal was removed."""
    quality_checked: bool = True
    """Keep only the scans that passed ABIDE's visual checks."""

    def list_scans(self, context: Context) -> Listing:
        root = data_folder() / "ABIDE_pcp"
        phenotypes = root / "Phenotypic_V1_0b_preprocessed1.csv"
        if not phenotypes.is_file():
            _download(self, people=[])
        table = self._people_with_scans(phenotypes)

        filtering = "filt" if self.band_pass_filtering else "nofilt"
        regression = "global" if self.global_signal_regression else "noglobal"
        folder = root / "cpac" / f"{filtering}_{regression}"
        paths = [folder / f"{file_id}_{self.derivative}.1D" for file_id in table["FILE_ID"]]
        trs = list(map(site_tr, table["SITE_ID"], table["FILE_ID"]))

        def download_absent(rows: Sequence[int]) -> None:
            absent = [int(table["SUB_ID"].iloc[row]) for row in rows if not paths[row].is_file()]
            if absent:
                _download(self, people=absent)

        return Listing(
            table=table,
            row_names=list(map(str, paths)),
            table_name="ABIDE's phenotype table",
            description="ABIDE (Di Martino et al. 2014)",
            scan=lambda row: Scan(paths[row], tr=trs[row], regions_in_columns=True),
            prepare=download_absent,
            subject=self.id_column or "SUB_ID",
            positives={"DX_GROUP": "1"},
            class_labels={
                "DX_GROUP": {"1": "autism", "2": "control"},
                "SEX": {"1": "male", "2": "female"},
            },
            regions=REGION_TABLES / "abide_ho.tsv" if self.derivative == "rois_ho" else None,
            files=(phenotypes,),
        )

    def in_words(self, listing: Listing, cite: Cite) -> Phrase:
        checked = "that had passed its visual quality checks"
        return phrase(
            "ABIDE",
            f"the resting-state scans of ABIDE {cite(_DI_MARTINO)}",
            Setting("{}", checked if self.quality_checked else "whatever their rated quality"),
        )

    def preprocessing_in_words(self, listing: Listing, cite: Cite) -> Phrase | None:
        filtering = "without temporal filtering"
        if self.band_pass_filtering:
            filtering = "with band-pass filtering (0.01–0.1 Hz)"
        regression = "with" if self.global_signal_regression else "without"
        return phrase(
            "C-PAC's series",
            f"the series had been preprocessed with C-PAC {cite(_CRADDOCK)},",
            Setting("{}", filtering),
            "and",
            Setting("{} global signal regression", regression),
        )

    def regions_in_words(self, cite: Cite) -> Phrase | None:
        title, named = _ATLASES[self.derivative]
        authors = cite(ATLAS_CITATIONS[named]) if named else None
        return phrase(f"the {title} atlas", f"ABIDE's {title} atlas", authors)

    def _people_with_scans(self, phenotypes: Path) -> pd.DataFrame:
        """Return the rows that have a usable scan, with their head motion as `mean_fd`."""
        table = read_table(phenotypes, ["SUB_ID"])
        table = table[table["FILE_ID"] != "no_filename"]
        if self.quality_checked:
            for column, verdicts in _PASSING_VERDICTS.items():
                table = table[matches(table[column], verdicts)]
        return table.assign(mean_fd=table["func_mean_fd"])


def site_tr(site: str, file_id: str) -> float | None:
    """Return a scan's TR in seconds, which ABIDE's series do not record: 1.5 for CMU_b_0050643."""
    protocol = file_id.rpartition("_")[0]
    return SITE_TRS.get(protocol.lower()) or SITE_TRS.get(site.lower())


def _download(options: AbideSource, people: list[int]) -> None:
    """Download the phenotype table, and the series of the people with these SUB_IDs, if any."""
    from nilearn import datasets

    row_filter = {"SUB_ID": people} if people else {}
    with downloading("ABIDE"):
        datasets.fetch_abide_pcp(
            data_dir=data_folder(),
            derivatives=[options.derivative] if people else [],
            band_pass_filtering=options.band_pass_filtering,
            global_signal_regression=options.global_signal_regression,
            quality_checked=False,
            verbose=0,
            **row_filter,
        )
