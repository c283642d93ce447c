"""Song, Shim and Rosenberg's regional series, downloaded from their repository."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from graphfmri.data.brain.atlas_citations import ATLAS_CITATIONS
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import REGION_TABLES, Context, Listing, Scan, downloading
from graphfmri.data.sources.retries import download_file
from graphfmri.data.table.columns import text_table
from graphfmri.errors import list_in_words
from graphfmri.options import Citation, Cite, Phrase, Setting, phrase
from graphfmri.runtime.cache import file_hash
from graphfmri.runtime.folders import data_folder

BASE_URL = (
    "https://raw.githubusercontent.com/hyssong/dynamicalsystems/"
    "eec1e5fbff228a84a27cfa3dc73bce6d363dff66/data/song2023elife/fmri/"
)
CHECKSUMS = Path(__file__).with_name("song_checksums.txt")
"""A line for each file that exists, as in `sub-001/rest1.mat sha256:9f86...`."""

_TR_SECONDS = 1.0
# Any other run is a condition of its own.
_CONDITIONS = {"rest1": "rest", "rest2": "rest", "sitcomep1": "movie", "sitcomep2": "movie"}
_SONG = Citation(
    short="Song et al. 2023",
    full="Song H, Shim WM, Rosenberg MD (2023). Large-scale neural dynamics in a shared "
    "low-dimensional state-space reflect cognitive and attentional dynamics. eLife 12, e85487.",
)


SongRun = Literal[
    "rest1", "rest2", "sitcomep1", "sitcomep2", "documentary", "gradCPTface", "gradCPTscene"
]
_RUNS_IN_WORDS = {
    "rest1": "the first resting run",
    "rest2": "the second resting run",
    "sitcomep1": "the first sitcom episode",
    "sitcomep2": "the second sitcom episode",
    "documentary": "the documentary",
    "gradCPTface": "the attention task with faces",
    "gradCPTscene": "the attention task with scenes",
}


class SongSource(Dataset):
    """27 people at rest, watching films and doing an attention task, in 200 regions."""

    source: Literal["song"] = "song"
    target: str | None = "condition"
    """The column to predict: `condition` or `run`."""
    runs: list[SongRun] = Field(default=["rest1", "sitcomep2"], min_length=1)
    """The runs to download and read."""

    def list_scans(self, context: Context) -> Listing:
        folder = data_folder() / "song"
        checksums = dict(map(str.split, CHECKSUMS.read_text(encoding="utf-8").splitlines()))
        people = sorted({name.partition("/")[0] for name in checksums})
        records = [
            {"subject": person, "run": run, "condition": _CONDITIONS.get(run, run)}
            for person in people
            for run in dict.fromkeys(self.runs)
            if f"{person}/{run}.mat" in checksums
        ]
        names = ["{subject}/{run}.mat".format(**record) for record in records]

        def download_absent(rows: Sequence[int]) -> None:
            for row in rows:
                name = names[row]
                with downloading(f"SONG's {name}"):
                    if not _is_intact(folder / name, checksums[name]):
                        download_file(BASE_URL + name, folder / name, checksum=checksums[name])

        return Listing(
            table=text_table(records),
            row_names=[str(folder / name) for name in names],
            table_name="SONG",
            description="SONG (Song et al. 2023)",
            scan=lambda row: Scan(folder / names[row], tr=_TR_SECONDS, regions_in_columns=True),
            prepare=download_absent,
            regions=REGION_TABLES / "schaefer200.tsv",
        )

    def in_words(self, listing: Listing, cite: Cite) -> Phrase:
        runs = list_in_words(_RUNS_IN_WORDS[run] for run in dict.fromkeys(self.runs))
        return phrase(
            "SONG",
            f"the published regional series of the SONG dataset {cite(_SONG)}, from",
            Setting("{}", runs),
        )

    def regions_in_words(self, cite: Cite) -> Phrase | None:
        authors = cite(ATLAS_CITATIONS["schaefer"])
        return phrase("the Schaefer atlas", "the Schaefer atlas", authors)


def _is_intact(path: Path, checksum: str) -> bool:
    return path.is_file() and file_hash(path) == checksum.removeprefix("sha256:")
