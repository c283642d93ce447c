"""The options that every source shares."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    Discriminator,
    Field,
    PositiveFloat,
    PositiveInt,
    Tag,
    field_validator,
    model_validator,
)

from graphfmri.data.sources.listing import Context, Listing
from graphfmri.limits import MAX_REGIONS, MAX_TR
from graphfmri.options import (
    Cite,
    Names,
    Options,
    Phrase,
    Wanted,
    phrase,
)

RowCells = dict[str, str | None]
"""The cells of one row of a table, by the name of their column."""


class Events(Options):
    """How runs are cut into conditions."""

    column: str = "trial_type"
    """The column of the events file that holds the condition."""
    lag: float = 5
    """Seconds added to every onset, for the delay of the haemodynamic response. Where the TR is
    under 0.1 s, as in EEG or MEG, it must be given."""
    gaps: str | None = None
    """A label for the time between events; without it that time is left out."""
    unit: Literal["run", "block"] = "run"
    """One sample for each condition and file, or one for each block."""


class Denoise(Options):
    """Denoising with your own choice of confounds and filters."""

    columns: Names = Field(default_factory=list)
    """Columns of the confounds file to regress out, or `all`."""
    detrend: bool = False
    """Remove a linear trend."""
    high_pass: PositiveFloat | None = None
    """Hz; slower fluctuations are removed."""
    low_pass: PositiveFloat | None = None
    """Hz; faster fluctuations are removed."""

    @model_validator(mode="after")
    def _leaves_a_band(self) -> Self:
        if self.high_pass and self.low_pass and self.high_pass >= self.low_pass:
            raise ValueError("high_pass must be below low_pass, as in 0.01 and 0.1")
        return self


class Range(Options):
    """Limits on a column of numbers. Both are included, and a row without a value is left out."""

    min: float | None = None
    """The lowest value to keep."""
    max: float | None = None
    """The highest."""

    @model_validator(mode="after")
    def _leaves_something(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a range needs `min` or `max`")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        return self

    def __str__(self) -> str:
        limits = {"at least": self.min, "at most": self.max}
        phrases = [f"{words} {limit:g}" for words, limit in limits.items() if limit is not None]
        return " and ".join(phrases)


NuisanceName = Literal["site", "motion", "length", "censoring", "tr", "coverage", "joins"]


class Nuisances(Options):
    """The nuisances to leave in the data, even where they are tied to the target."""

    keep: tuple[NuisanceName, ...]
    """Any of `site`, `motion`, `length`, `censoring`, `tr`, `coverage` and `joins`."""

    @field_validator(
        "keep", mode="before", json_schema_input_type=NuisanceName | list[NuisanceName]
    )
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value


def _condition_tag(value: object) -> str:
    """Return the form that an entry of `where` has, so that errors speak of that form alone."""
    return "range" if isinstance(value, dict | Range) else "values"


Condition = Annotated[
    Annotated[Wanted, Tag("values")] | Annotated[Range, Tag("range")],
    Discriminator(_condition_tag),
]
Denoising = Literal["none", "simple", "scrubbing", "compcor"] | Denoise


class Dataset(Options):
    """Options of every source."""

    source: str
    target: str | None = None
    """The column to predict."""
    problem: Literal["classification", "regression"] | None = None
    """Inferred: text or two values is classification, anything else regression."""
    positive: str | None = None
    """Of two classes, the one that `score`, AUC and sensitivity point to. Otherwise it is the one
    that is not named like a control group (control, HC, TD, CN, ...), or else the last in order."""
    subject: str | Annotated[list[str], Field(min_length=1)] | None = None
    """The column that names the person; otherwise `subject` or `participant_id`. Where each site
    has its own numbering, give both, as in `[site, subject]`, with the ids last."""
    missing: Names | None = None
    """Further codes for a missing value, such as `[999, -999]`. `[]` says that there are none."""
    site: str | None = None
    """The column of sites or scanners, or `none`; otherwise the finest column that has site,
    scanner, centre, cohort or batch in its name."""
    nuisance: Literal["auto", "keep"] | Nuisances = "auto"
    """`auto` removes the site, head motion and the acquisition from the features where they are
    tied to the target. `keep` analyses the data as they are, and `{keep: [motion]}` keeps only
    those named."""
    where: dict[str, Condition] = Field(default_factory=dict)
    """Keep only the rows with these values, as `{column: value or list}`, or within a range, as
    `{mean_fd: {max: 0.2}}`. `null` is no value."""
    recode: dict[str, str | None] = Field(default_factory=dict)
    """New names for the target's values, as `{1: patient, 2: control}`. `null` leaves one out."""
    rename: dict[str, str] = Field(default_factory=dict)
    """New names for columns, as `{AGE_AT_SCAN: age}`, so that datasets can share them."""
    drop_regions: Names = Field(default_factory=list)
    """Regions to leave out, by name or by number from 1."""
    tr: Annotated[float, Field(gt=0, le=MAX_TR)] | None = None
    """Seconds between volumes. It overrides the table, the sidecar and the header."""
    regions: Annotated[int, Field(ge=2, le=MAX_REGIONS)] | None = None
    """The number of regions, which settles which axis of a file is time, and whether rows of edges
    include a diagonal."""
    kind: Literal["series", "map", "matrix", "correlation", "covariance", "fisher_z"] | None = None
    """What each sample is. Inferred, except that connectivity must say. `correlation` is a `matrix`
    whose diagonal is ignored, and `covariance` one whose diagonal counts."""
    variable: str | None = None
    """The array to read from a file that holds several: a variable of a `.mat` or `.npz` file, a
    matrix of a `.netcc` file, a map of a surface file, or a part of an image's fifth dimension."""
    combine: Literal["subject", "session"] | None = None
    """Concatenate a person's or session's runs of one condition, each cleaned and on one scale."""
    min_volumes: PositiveInt | None = None
    """Leave out samples with fewer usable volumes. Without it, a run is left out if it has under 30
    and under a fifth of the usual number."""
    length: Literal["match", "keep", "shortest"] | PositiveInt = "match"
    """`match` gives a person's samples the same blocks and length, where the target varies within
    people. A number crops to that many volumes, and `keep` leaves length alone."""
    window: PositiveFloat | None = None
    """Cut every series into consecutive windows of this many seconds, each one a sample."""
    events: Events | None = None
    """Cut runs into conditions by their events files."""
    denoise: Denoising | None = None
    """A strategy of nilearn's, or your own. `simple` where there are confounds, else `none`."""

    def list_scans(self, context: Context) -> Listing:
        """Return the dataset's table, and a way to get each row's files. `where` comes later."""
        raise NotImplementedError

    def in_words(self, listing: Listing, cite: Cite) -> Phrase:
        """Return the words that follow "We analysed", with the options of its own."""
        return phrase("our own data", "data of our own")

    def preprocessing_in_words(self, listing: Listing, cite: Cite) -> Phrase | None:
        """Return a clause on what had been done to the files, if the source knows."""
        return None

    def regions_in_words(self, cite: Cite) -> Phrase | None:
        """Return the atlas that its files were averaged over, if the source knows it."""
        return None

    def setting_that_keeps(self, nuisance: NuisanceName) -> str | None:
        """Return the setting that leaves this nuisance in the data, as users write it, or None."""
        if self.nuisance == "keep":
            return "nuisance: keep"
        if isinstance(self.nuisance, Nuisances) and nuisance in self.nuisance.keep:
            return f"nuisance: {{keep: [{nuisance}]}}"
        if self.length == "keep" and nuisance in ("length", "joins"):
            return "length: keep"
        return None

    def folder_of(self, row: RowCells) -> Path:
        """Return the folder that relative paths in this row start from: that of its table."""
        return Path.cwd()

    def path_in(self, cell: str, row: RowCells) -> Path:
        """Return the file that `cell` names. `columns` is the row that the cell is in.

        Variables and `~` are expanded, and a table written on Windows may have backslashes.
        """
        with_slashes = os.path.expandvars(cell).replace("\\", "/")
        written = Path(os.path.expanduser(with_slashes))  # noqa: PTH111
        return Path(os.path.normpath(self.folder_of(row) / written))

    @property
    def id_column(self) -> str | None:
        """The column of people's ids, if the config names one: `id` of `subject: [site, id]`."""
        return self.subject[-1] if isinstance(self.subject, list) else self.subject

    @property
    def wanted_values(self) -> dict[str, list[str | None]]:
        """The entries of `where` that list values, by column."""
        return {name: entry for name, entry in self.where.items() if not isinstance(entry, Range)}

    @property
    def ranges(self) -> dict[str, Range]:
        """The entries of `where` that give a range, by column."""
        return {name: entry for name, entry in self.where.items() if isinstance(entry, Range)}

    @property
    def naming_columns(self) -> list[str]:
        """The columns that name a person together with the id: `site` of `subject: [site, id]`."""
        return self.subject[:-1] if isinstance(self.subject, list) else []

    @property
    def holds_matrices(self) -> bool:
        """Whether `kind` says that each sample is a connectivity matrix."""
        return self.kind not in (None, "series", "map")

    @property
    def n_draws(self) -> int:
        """How many independent studies it stands for, which is 1 unless it is simulated."""
        return 1
