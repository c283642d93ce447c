"""nilearn's images of children and adults watching a short film."""

from pathlib import Path

from graphfmri.config.datasets import DevelopmentSource
from graphfmri.io.columns import text_table
from graphfmri.runtime.folders import data_folder
from graphfmri.sources.listing import Context, Listing, Scan, downloading
from graphfmri.sources.phenotypes import join_phenotypes

_CITATION = (
    "Richardson H, Lisandrelli G, Riobueno-Naylor A, Saxe R (2018). Development of the social "
    "brain from age three to twelve years. Nature Communications 9, 1027."
)


def list_scans(options: DevelopmentSource, context: Context) -> Listing:
    from nilearn import datasets

    with downloading("the development dataset"):
        # Reducing the confounds would write a file beside the data.
        fetched = datasets.fetch_development_fmri(
            options.subjects, reduce_confounds=False, data_dir=data_folder(), verbose=0
        )
    images = list(map(Path, fetched.func))
    participants = images[0].with_name("participants.tsv")
    people = text_table({"subject": [image.name.partition("_")[0] for image in images]})
    return Listing(
        join_phenotypes(people, "subject", participants)[0],
        list(map(str, images)),
        "The development dataset's participants table",
        "development fMRI (Richardson et al. 2018)",
        lambda row: Scan(images[row], tr=2.0, confounds=Path(fetched.confounds[row])),
        files=(participants,),
        citations=(_CITATION,),
    )
