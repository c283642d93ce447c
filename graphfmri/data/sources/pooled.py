"""The options of several datasets as one study. `study/pool/` lists and joins the members."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, SerializeAsAny, model_validator

from graphfmri.data.sources.dataset import Dataset, RowCells
from graphfmri.options import Names

MEMBER = "dataset"
"""The column that names each sample's member."""
INHERITED = ("target", "missing", "tr", "regions", "kind", "variable", "events", "denoise")
"""Given beside `datasets`, these hold for each member that does not set them."""
_SHARED = ("problem", "positive", "nuisance", "combine", "min_volumes", "length", "window")
"""These apply to the pool as a whole, so its members cannot differ in them."""


class PooledSource(Dataset):
    """Several datasets as one study, with the column `dataset`."""

    source: Literal["pooled"] = "pooled"
    datasets: dict[str, SerializeAsAny[Dataset]] = Field(min_length=2)
    """Each member's name, and its `dataset` section. Ids belong to their member, and `dataset` is
    the site of a member that has none."""
    same_units: Names = Field(default_factory=list)
    """Columns that mean the same in every member, although their numbers differ greatly in size."""

    def folder_of(self, row: RowCells) -> Path:
        return self.datasets[str(row[MEMBER])].folder_of(row)

    @model_validator(mode="before")
    @classmethod
    def _adopt_unanimous_options(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Return the pool's options, plus any shared one that all its members agree on."""
        members = values.get("datasets")
        if not isinstance(members, dict):
            return values
        for option in _SHARED:
            settings = {getattr(member, option, None) for member in members.values()}
            is_unanimous = len(settings) == 1 and None not in settings
            if is_unanimous and option not in values:
                values = {**values, option: settings.pop()}
        return values

    @model_validator(mode="after")
    def _members_agree(self) -> Self:
        """Refuse a pool within a pool, and a member that contradicts a shared option."""
        if isinstance(self.subject, str | list):
            raise ValueError("`subject` belongs to each member of `datasets`")
        for name, member in self.datasets.items():
            if isinstance(member, PooledSource) or member.n_draws > 1:
                raise ValueError(f"'{name}' is several datasets itself; list each under `datasets`")
            for option in _SHARED:
                default = Dataset.model_fields[option].default
                if getattr(member, option) not in (default, getattr(self, option)):
                    raise ValueError(
                        f"`{option}` of '{name}' must hold for all members; set it once, beside "
                        "`datasets`"
                    )
        return self
