"""The options of a `parcellation` section. `atlases.py` loads what they name."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import PositiveInt, ValidationInfo, field_validator, model_validator

from graphfmri.data.brain.named_atlases import CITATIONS, RESOLUTIONS
from graphfmri.options import ConfigPath, Options, resolve_path

NAMED_ATLASES = ("aal", "basc", "schaefer", "harvard_oxford")


def is_surface_atlas(path: Path) -> bool:
    """Return whether it is named as an atlas of the whole surface or of one hemisphere."""
    return path.name.lower().endswith((".dlabel.nii", ".label.gii", ".annot"))


class Hemispheres(Options):
    """A file for each."""

    left: ConfigPath
    """The left hemisphere's."""
    right: ConfigPath
    """The right one's."""

    @property
    def files(self) -> tuple[Path, Path]:
        """The left file and the right one."""
        return self.left, self.right


class Parcellation(Options):
    """The regions that images are averaged over."""

    atlas: str | Path | Hemispheres | None = None
    """`aal` (90 regions), `basc`, `schaefer`, `harvard_oxford`, the path of a label image or a
    `.dlabel.nii`, or `{left: FILE, right: FILE}` of `.label.gii`, `.annot` or `.dlabel.nii`."""
    resolution: PositiveInt | None = None
    """The number of regions of `basc` or `schaefer`."""
    version: Literal["sym", "asym"] = "sym"
    """The symmetric or asymmetric `basc`."""
    split: bool = False
    """Split regions into their connected pieces."""
    mask: ConfigPath | None = None
    """Use only the voxels inside this image."""
    names: ConfigPath | None = None
    """A table with each region's `name`, and optionally its `index` in the atlas, its `alias`
    in your files, `network`, `x`, `y` and `z`. Regional data need no `atlas` with it."""
    mesh: Hemispheres | None = None
    """The shape of a surface atlas's mesh, as `{left: FILE, right: FILE}` of `.surf.gii` or
    FreeSurfer's surfaces. It places regions and draws maps. fsaverage needs none."""

    @field_validator("atlas", mode="before")
    @classmethod
    def _name_or_path(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, dict | Hemispheres) or value in (*NAMED_ATLASES, None):
            return value
        path = resolve_path(value, info)
        if is_surface_atlas(path) and path.suffix.lower() != ".nii":
            raise ValueError("that is one hemisphere; give both, as {left: FILE, right: FILE}")
        return path

    @model_validator(mode="after")
    def _keys_fit_the_atlas(self) -> Self:
        allowed = RESOLUTIONS.get(str(self.atlas), ())
        if allowed and self.resolution not in allowed:
            raise ValueError(f"{self.atlas} needs a resolution: {', '.join(map(str, allowed))}")
        if not allowed and self.resolution:
            raise ValueError("only basc and schaefer have a resolution; remove it")
        if self.version != "sym" and self.atlas != "basc":
            raise ValueError("only basc has a version; remove it")
        if self.atlas is None and (self.names is None or self.mask or self.split):
            raise ValueError("give an `atlas`, or only `names`")
        if self.is_on_surface and (self.mask or self.split):
            raise ValueError("`mask` and `split` are for an atlas of voxels; remove it")
        if self.mesh and not self.is_on_surface:
            raise ValueError("`mesh` is for an atlas on the surface; remove it")
        return self

    @property
    def is_on_surface(self) -> bool:
        """Whether the atlas labels vertices, and not the voxels of a volume."""
        if isinstance(self.atlas, Path):
            return is_surface_atlas(self.atlas)
        return isinstance(self.atlas, Hemispheres)

    def references(self) -> tuple[str, ...]:
        """Return the reference of a named atlas. The user's own file has none."""
        return (CITATIONS[self.atlas],) if isinstance(self.atlas, str) else ()
