"""nilearn's 40 resting images from ADHD-200."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from graphfmri.data.sources.dataset import Dataset, Denoise, Denoising
from graphfmri.data.sources.listing import Context, Listing, Scan, downloading
from graphfmri.data.sources.phenotypes import join_phenotypes
from graphfmri.data.table.columns import text_table
from graphfmri.options import Citation, Cite, Phrase, Setting, phrase
from graphfmri.runtime.folders import data_folder

_CONSORTIUM = Citation(
    short="ADHD-200 Consortium 2012",
    full="ADHD-200 Consortium (2012). The ADHD-200 Consortium: a model to advance the "
    "translational potential of neuroimaging in clinical neuroscience. Frontiers in Systems "
    "Neuroscience 6, 62.",
)


class AdhdSource(Dataset):
    """Resting images of 40 people from ADHD-200."""

    source: Literal["adhd"] = "adhd"
    target: str | None = "adhd"
    """A column of the phenotype table."""
    subjects: Annotated[int, Field(ge=1, le=40)] = 40
    """How many people to download and read."""
    denoise: Denoising | None = Denoise(columns=["all"], detrend=True)
    """By default a linear trend and all the regressors that come with the images are removed."""

    def list_scans(self, context: Context) -> Listing:
        from nilearn import datasets

        with downloading("ADHD-200"):
            fetched = datasets.fetch_adhd(self.subjects, data_dir=data_folder(), verbose=0)
        images = list(map(Path, fetched.func))
        # nilearn's phenotype rows are not in the files' order, and its one TR is not every site's.
        phenotypes = images[0].parents[2] / "ADHD200_40subs_motion_parameters_and_phenotypics.csv"
        people = text_table({"subject": [image.parent.name for image in images]})
        table, _ = join_phenotypes(people, "subject", phenotypes)
        return Listing(
            table=table,
            row_names=list(map(str, images)),
            table_name="ADHD-200's phenotype table",
            description="ADHD-200 (ADHD-200 Consortium 2012)",
            scan=lambda row: Scan(images[row], confounds=Path(fetched.confounds[row])),
            files=(phenotypes,),
        )

    def in_words(self, listing: Listing, cite: Cite) -> Phrase:
        return phrase(
            "ADHD-200",
            "the preprocessed resting-state images of",
            Setting("{} subjects", self.subjects),
            f"of ADHD-200 {cite(_CONSORTIUM)}, as distributed with nilearn",
        )
