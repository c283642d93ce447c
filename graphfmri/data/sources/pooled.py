"""Several datasets as one study."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, SerializeAsAny, model_validator

from graphfmri.data.sources.dataset import Columns, Dataset
from graphfmri.options import Names

MEMBER = "dataset"
"""The column that names each sample's member."""
INHERITED = ("target", "missing", "tr", "regions", "kind", "variable", "events", "denoise")
"""Given beside `datasets`, these hold for each member that does not set them."""
_SHARED = ("problem", "positive", "nuisance", "combine", "min_volumes", "length", "window")


class PooledSource(Dataset):
    """Several datasets as one study, with the column `dataset`."""

    source: Literal["pooled"] = "pooled"
    datasets: dict[str, SerializeAsAny[Dataset]] = Field(min_length=2)
    """Each member's name, and its `dataset` section. Ids belong to their member, and `dataset` is
    the site of a member that has none."""
    same_units: Names = Field(default_factory=list)
    """Columns that mean the same in every member, although their numbers differ greatly in size."""

    def folder_of(self, columns: Columns) -> Path:
        return self.datasets[str(columns[MEMBER])].folder_of(columns)

    @model_validator(mode="before")
    @classmethod
    def _lift_what_all_say(cls, values: dict[str, Any]) -> dict[str, Any]:
        members = values.get("datasets")
        for option in _SHARED if isinstance(members, dict) else ():
            said = {getattr(member, option, None) for member in values["datasets"].values()}
            if len(said) == 1 and option not in values and None not in said:
                values = {**values, option: said.pop()}
        return values

    @model_validator(mode="after")
    def _members_agree(self) -> Self:
        if isinstance(self.subject, str | list):
            raise ValueError("`subject` belongs to each member of `datasets`")
        for name, member in self.datasets.items():
            if isinstance(member, PooledSource) or member.n_draws > 1:
                raise ValueError(f"'{name}' is several datasets itself; list each under `datasets`")
            for option in _SHARED:
                unset = Dataset.model_fields[option].default
                if getattr(member, option) not in (unset, getattr(self, option)):
                    raise ValueError(
                        f"`{option}` of '{name}' must hold for all members; set it once, beside "
                        "`datasets`"
                    )
        return self
