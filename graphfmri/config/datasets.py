"""Schema of the `dataset` and `parcellation` sections."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, ValidationInfo, field_validator

from graphfmri.config.options import ConfigPath, Names, Options, resolve_path
from graphfmri.limits import MAX_REGIONS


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
    """Columns of the confounds file to regress out."""
    detrend: bool = False
    """Remove a linear trend."""
    high_pass: PositiveFloat | None = None
    """Hz; slower fluctuations are removed."""
    low_pass: PositiveFloat | None = None
    """Hz; faster fluctuations are removed."""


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
    tr: PositiveFloat | None = None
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
    denoise: Literal["none", "simple", "scrubbing", "compcor"] | Denoise | None = None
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


class BidsSource(Dataset):
    """The output of fMRIPrep or XCP-D."""

    source: Literal["bids"] = "bids"
    path: ConfigPath
    """The derivatives folder."""
    raw: ConfigPath | None = None
    """The raw dataset, for events and `participants.tsv`."""


DatasetOptions = Annotated[TableSource | FilesSource | BidsSource, Field(discriminator="source")]

NAMED_ATLASES = ("aal", "basc", "schaefer", "harvard_oxford")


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

    @field_validator("atlas", mode="before")
    @classmethod
    def _name_or_path(cls, value: Any, info: ValidationInfo) -> str | Path:
        return value if value in NAMED_ATLASES else resolve_path(value, info)
