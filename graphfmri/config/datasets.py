"""Schema of the `dataset` and `parcellation` sections."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from graphfmri.limits import MAX_REGIONS
from graphfmri.options import ConfigPath, Names, Options, resolve_path

MAX_TR = 30  # seconds; anything longer was meant in milliseconds


class Events(Options):
    """How runs are cut into conditions."""

    column: str = "trial_type"
    """The column of the events file that holds the condition."""
    lag: float = 0
    """Seconds added to every onset, for the delay of the haemodynamic response."""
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


Denoising = Literal["none", "simple", "scrubbing", "compcor"] | Denoise


class Dataset(Options):
    """Options of every source."""

    source: str
    target: str | None = None
    """The column to predict."""
    problem: Literal["classification", "regression"] | None = None
    """Inferred: text or two values is classification, anything else regression."""
    positive: str | None = None
    """Of two classes, the one that `score` and AUC point to; otherwise the last in order."""
    subject: str | None = None
    """The column that names the person; otherwise `subject` or `participant_id`."""
    where: dict[str, Names] = Field(default_factory=dict)
    """Keep only the rows with these values, as `{column: value or list}`."""
    tr: Annotated[float, Field(gt=0, le=MAX_TR)] | None = None
    """Seconds between volumes. It overrides the table, the sidecar and the header."""
    regions: Annotated[int, Field(ge=2, le=MAX_REGIONS)] | None = None
    """The number of regions, which settles which axis of a file is time."""
    kind: Literal["series", "map", "matrix", "fisher_z"] | None = None
    """What each file holds. Inferred, except that square symmetric files must say."""
    variable: str | None = None
    """The array to read from a `.mat` or `.npz` file that holds several."""
    combine: Literal["subject", "session"] | None = None
    """Concatenate a person's or session's runs of one condition, after cleaning each."""
    min_volumes: PositiveInt | None = None
    """Leave out samples with fewer usable volumes."""
    length: Literal["match", "keep", "shortest"] | PositiveInt = "match"
    """`match` crops a person's samples to their shortest where the target varies within people,
    and otherwise stops if length alone predicts the target. A number crops to that many volumes."""
    window: PositiveFloat | None = None
    """Cut every series into consecutive windows of this many seconds, each one a sample."""
    events: Events | None = None
    """Cut runs into conditions by their events files."""
    denoise: Denoising | None = None
    """A strategy of nilearn's, or your own. `simple` where there are confounds, else `none`."""


class TableSource(Dataset):
    """A table with one row for each sample."""

    source: Literal["table"] = "table"
    path: ConfigPath
    """The table. Its `file` column names each sample's file; `tr`, `events` and `confounds`
    columns are optional."""
    maps: ConfigPath | None = None
    """In place of a `file` column: one samples x regions matrix whose rows match the table's."""


class FilesSource(Dataset):
    """Files found by a pattern."""

    source: Literal["files"] = "files"
    pattern: ConfigPath
    """Such as `data/{subject}/{condition}.mat`; the placeholders become columns."""
    phenotypes: ConfigPath | None = None
    """A table joined on subject, and on session where both have one."""
    events_files: ConfigPath | None = None
    """Each file's events, with the same placeholders; otherwise `STEM_events.tsv` beside it."""
    confounds_files: ConfigPath | None = None
    """Each file's confounds, with the same placeholders, such as `data/{subject}/motion.txt`."""


class BidsSource(Dataset):
    """The output of fMRIPrep or XCP-D."""

    source: Literal["bids"] = "bids"
    path: ConfigPath
    """The derivatives folder."""
    raw: ConfigPath | None = None
    """The raw dataset, for events and `participants.tsv`."""
    phenotypes: ConfigPath | None = None
    """A table to join in place of `participants.tsv`."""


SongRun = Literal[
    "rest1", "rest2", "sitcomep1", "sitcomep2", "documentary", "gradCPTface", "gradCPTscene"
]


class SongSource(Dataset):
    """27 people at rest, watching films and doing an attention task, in 200 regions."""

    source: Literal["song"] = "song"
    target: str | None = "condition"
    """The column to predict: `condition` or `run`."""
    runs: list[SongRun] = Field(default=["rest1", "sitcomep2"], min_length=1)
    """The runs to download and read."""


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


class AdhdSource(Dataset):
    """Resting images of 40 people from ADHD-200."""

    source: Literal["adhd"] = "adhd"
    target: str | None = "adhd"
    """A column of the phenotype table."""
    subjects: Annotated[int, Field(ge=1, le=40)] = 40
    """How many people to download and read."""
    denoise: Denoising | None = Denoise(columns=["all"], detrend=True)
    """By default a linear trend and all the regressors that come with the images are removed."""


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


class NeurovaultSource(Dataset):
    """The maps of a NeuroVault collection; their metadata fields are the columns."""

    source: Literal["neurovault"] = "neurovault"
    collection: PositiveInt
    """The number in the collection's address."""


class SimulatedBlocksSource(Dataset):
    """Simulated runs in which blocks of film alternate with rest."""

    source: Literal["simulated_blocks"] = "simulated_blocks"
    subjects: Annotated[int, Field(ge=1, le=1000)] = 15
    """The number of people."""
    regions: Annotated[int, Field(ge=6, le=MAX_REGIONS)] = 90
    """The number of regions."""
    tr: Annotated[float, Field(ge=0.1, le=5)] = 1.1
    """Seconds between volumes."""
    effect: Annotated[float, Field(ge=0, le=2)] = 1
    """Scales all that the film changes; at 0 the two conditions are the same process."""
    events: Events = Events(lag=5)
    """How the runs are cut; by default 5 seconds late, at the peak of the response."""


class SimulatedSmoothSource(Dataset):
    """Noisy signals that are smooth on a random graph, with a nearly linear target."""

    source: Literal["simulated_smooth"] = "simulated_smooth"
    target: str | None = "y"
    """The column to predict."""
    nodes: Annotated[int, Field(ge=2, le=MAX_REGIONS)] = 500
    """The number of nodes of the graph."""
    samples: Annotated[int, Field(ge=2, le=100_000)] = 1000
    """The number of signals."""
    draws: Annotated[int, Field(ge=1, le=10_000)] = 1
    """How often the experiment is repeated, each time with a new graph and new signals."""
    edge_probability: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The chance that two nodes are joined."""
    noise: Annotated[float, Field(ge=0)] = 0.1
    """The standard deviation of the noise on the signals."""


DatasetOptions = Annotated[
    TableSource
    | FilesSource
    | BidsSource
    | SongSource
    | AbideSource
    | AdhdSource
    | DevelopmentSource
    | NeurovaultSource
    | SimulatedBlocksSource
    | SimulatedSmoothSource,
    Field(discriminator="source"),
]

NAMED_ATLASES = ("aal", "basc", "schaefer", "harvard_oxford")
_RESOLUTIONS = {
    "basc": (7, 12, 20, 36, 64, 122, 197, 325, 444),
    "schaefer": tuple(range(100, 1001, 100)),
}


class Parcellation(Options):
    """The regions that images are averaged over."""

    atlas: str | Path
    """`aal` (90 regions), `basc`, `schaefer`, `harvard_oxford`, or the path of a label image."""
    resolution: PositiveInt | None = None
    """The number of regions of `basc` or `schaefer`."""
    version: Literal["sym", "asym"] = "sym"
    """The symmetric or asymmetric `basc`."""
    split: bool = False
    """Split regions into their connected pieces."""
    mask: ConfigPath | None = None
    """Use only the voxels inside this image."""
    names: ConfigPath | None = None
    """For your own label image: a TSV file with the columns `index` and `name`."""

    @field_validator("atlas", mode="before")
    @classmethod
    def _name_or_path(cls, value: Any, info: ValidationInfo) -> str | Path:
        return value if value in NAMED_ATLASES else resolve_path(value, info)

    @model_validator(mode="after")
    def _resolution_exists(self) -> Self:
        allowed = _RESOLUTIONS.get(str(self.atlas), ())
        if allowed and self.resolution not in allowed:
            raise ValueError(f"{self.atlas} needs a resolution: {', '.join(map(str, allowed))}")
        if not allowed and self.resolution:
            raise ValueError("only basc and schaefer have a resolution; remove it")
        if self.names and self.atlas in NAMED_ATLASES:
            raise ValueError(f"{self.atlas} comes with its names; remove `names`")
        return self
