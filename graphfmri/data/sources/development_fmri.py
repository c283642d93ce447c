"""nilearn's images of children and adults watching a short film."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from graphfmri.data.sources.dataset import Dataset, Denoise, Denoising
from graphfmri.data.sources.listing import Context, Listing, Scan, downloading
from graphfmri.data.sources.phenotypes import join_phenotypes
from graphfmri.data.table.columns import text_table
from graphfmri.options import Citation, Cite, Phrase, Setting, phrase
from graphfmri.runtime.folders import data_folder

_RICHARDSON = Citation(
    short="Richardson et al. 2018",
    full="Richardson H, Lisandrelli G, Riobueno-Naylor A, Saxe R (2018). Development of the "
    "social brain from age three to twelve years. Nature Communications 9, 1027.",
)
_TR_SECONDS = 2.0
# Those that nilearn's `reduce_confounds` keeps.
_DEVELOPMENT_CONFOUNDS = [
    *(f"{motion}_{axis}" for motion in ("trans", "rot") for axis in "xyz"),
    *(f"a_comp_cor_{component:02}" for component in range(6)),
    *("framewise_displacement", "csf", "white_matter"),
]


class DevelopmentSource(Dataset):
    """Images of 122 children and 33 adults watching a short film."""

    source: Literal["development_fmri"] = "development_fmri"
    target: str | None = "Child_Adult"
    """A column of the participants table."""
    subjects: Annotated[int, Field(ge=1, le=155)] = 155
    """How many people to download and read, children and adults in proportion."""
    denoise: Denoising | None = Denoise(columns=_DEVELOPMENT_CONFOUNDS, detrend=True)
    """By default a linear trend and nilearn's 15 confounds for this dataset are removed."""

    def list_scans(self, context: Context) -> Listing:
        from nilearn import datasets

        with downloading("the development dataset"):
            # Reducing the confounds would write a file beside the data.
            fetched = datasets.fetch_development_fmri(
                self.subjects, reduce_confounds=False, data_dir=data_folder(), verbose=0
            )
        images = list(map(Path, fetched.func))
        participants = images[0].with_name("participants.tsv")
        people = text_table({"subject": [image.name.partition("_")[0] for image in images]})
        table, _ = join_phenotypes(people, "subject", participants)
        return Listing(
            table=table,
            row_names=list(map(str, images)),
            table_name="The development dataset's participants table",
            description="development fMRI (Richardson et al. 2018)",
            scan=lambda row: Scan(
                images[row], tr=_TR_SECONDS, confounds=Path(fetched.confounds[row])
            ),
            files=(participants,),
        )

    def in_words(self, listing: Listing, cite: Cite) -> Phrase:
        return phrase(
            "the development data",
            "the preprocessed images of",
            Setting("{} children and adults", self.subjects),
            f"who watched a short film {cite(_RICHARDSON)}, as distributed with nilearn",
        )
