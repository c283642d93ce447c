"""The options of a `parcellation` section. `atlases.py` loads what they name."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from graphfmri.data.brain.named_atlases import NAMED_ATLASES
from graphfmri.limits import MAX_RADIUS
from graphfmri.options import ConfigPath, Options, resolve_path

_COORDINATE_SUFFIXES = (".tsv", ".csv", ".txt", ".xlsx")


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


class Atlas(Options):
    """One atlas."""

    atlas: str | Path | Hemispheres | None = None
    """Labels: `aal` (90 regions), `basc`, `schaefer`, `harvard_oxford`, or a 3D image. Overlapping
    maps: `difumo`, `msdl`, or a 4D image. Spheres: `power`, `seitzman`, `dosenbach`, or a table
    with `x`, `y`, `z` and perhaps `radius`. On the surface: a `.dlabel.nii`, or
    `{left: FILE, right: FILE}` of `.label.gii`, `.annot` or `.dlabel.nii`."""
    resolution: PositiveInt | None = None
    """The number of regions of `basc`, `schaefer` or `difumo`."""
    version: Literal["sym", "asym"] = "sym"
    """The symmetric or asymmetric `basc`."""
    radius: Annotated[float, Field(gt=0, le=MAX_RADIUS)] | None = None
    """Of spheres, in millimetres. By default the table's, and else 5."""
    split: bool = False
    """Split the regions of a label image into their connected pieces."""
    mask: ConfigPath | None = None
    """Use only the voxels inside this image."""
    names: ConfigPath | None = None
    """The atlas's own list of names, or a table with each region's `name`, and optionally its
    `index` in the atlas, its `alias` in your files, `network`, `x`, `y` and `z`. Regional data
    need no `atlas` with it."""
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
        allowed = NAMED_ATLASES[self.atlas].resolutions if isinstance(self.atlas, str) else ()
        if allowed and self.resolution not in allowed:
            raise ValueError(f"{self.atlas} needs a resolution: {', '.join(map(str, allowed))}")
        if not allowed and self.resolution:
            raise ValueError("only basc, schaefer and difumo have a resolution; remove it")
        if self.version != "sym" and self.atlas != "basc":
            raise ValueError("only basc has a version; remove it")
        if self.radius and not self.is_of_spheres:
            raise ValueError("only spheres have a radius; remove it")
        if not self.has_places and (not self._has_regions or self.mask or self.split):
            raise ValueError("give an `atlas` or a `join`, or only `names`")
        if self.is_on_surface and (self.mask or self.split):
            raise ValueError("`mask` and `split` are for an atlas of voxels; remove it")
        if self.mesh and not self.is_on_surface:
            raise ValueError("`mesh` is for an atlas on the surface; remove it")
        return self

    @property
    def _has_regions(self) -> bool:
        return self.has_places or self.names is not None

    @property
    def has_places(self) -> bool:
        """Whether its regions have voxels or vertices, and not only names."""
        return self.atlas is not None

    @property
    def is_on_surface(self) -> bool:
        """Whether the atlas labels vertices, and not the voxels of a volume."""
        if isinstance(self.atlas, Path):
            return is_surface_atlas(self.atlas)
        return isinstance(self.atlas, Hemispheres)

    @property
    def is_of_spheres(self) -> bool:
        """Whether the atlas is a table of coordinates."""
        if isinstance(self.atlas, Path):
            return self.atlas.suffix.lower() in _COORDINATE_SUFFIXES
        return isinstance(self.atlas, str) and NAMED_ATLASES[self.atlas].kind == "spheres"

    @property
    def title(self) -> str:
        """A word for it, as in `schaefer200`, or its file's name without the endings."""
        source = self.atlas or self.names
        if isinstance(source, Hemispheres):
            source = source.left
        if isinstance(source, Path):
            return Path(source.name.removesuffix(".gz")).stem
        return f"{source}{self.resolution or ''}"

    @property
    def files(self) -> list[Path]:
        """The user's files that it names."""
        files = []
        for value in (self.atlas, self.mask, self.names, self.mesh):
            if isinstance(value, Path):
                files.append(value)
            elif isinstance(value, Hemispheres):
                files += value.files
        return files


def _as_atlas(value: Any) -> Any:
    """Return `{atlas: NAME}` for a name or a path alone."""
    return {"atlas": value} if isinstance(value, str | Path) else value


_Part = Annotated[Atlas, BeforeValidator(_as_atlas, json_schema_input_type=str | Atlas)]


class Parcellation(Atlas):
    """The regions that images are averaged over."""

    join: Annotated[list[_Part], Field(min_length=2)] | None = None
    """In place of `atlas`: several as one, in this order, each a name, a path or a mapping of the
    keys above. A voxel belongs to the first that has it. The list makes no variants."""
    networks: _Part | None = None
    """Put each region in the network that it overlaps most: of `schaefer`, which is downloaded and
    needs an atlas in MNI space, or of another atlas with networks, as `{atlas: FILE, names: FILE}`.
    """

    @field_validator("networks", mode="before")
    @classmethod
    def _schaefer_has_200(cls, value: Any) -> Any:
        return {"atlas": "schaefer", "resolution": 200} if value == "schaefer" else value

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        if self.join:
            if self.atlas or self.split:
                raise ValueError("`atlas` and `split` belong within the parts of a `join`")
            if any(part.is_on_surface for part in self.join):
                raise ValueError(
                    "`join` is for atlases of voxels; for scans on the surface, give one "
                    ".dlabel.nii that has both the cortex and the subcortex"
                )
            if len({part.has_places for part in self.join}) > 1:
                raise ValueError("give every part of a `join` an `atlas`, or all only `names`")
        if self.networks and not all(
            atlas.has_places and not atlas.is_on_surface for atlas in (self, self.networks)
        ):
            raise ValueError(
                "`networks` compares two atlases of voxels; give a column `network` in `names`"
            )
        return self

    @property
    def _has_regions(self) -> bool:
        return bool(self.join) or super()._has_regions

    @property
    def has_places(self) -> bool:
        return any(part.atlas is not None for part in self.parts)

    @property
    def parts(self) -> list[Atlas]:
        """The atlases of a join, or else just this one."""
        return self.join or [self]

    @property
    def title(self) -> str:
        return "+".join(part.title for part in self.join) if self.join else super().title

    @property
    def files(self) -> list[Path]:
        others = [*(self.join or ()), *filter(None, [self.networks])]
        return [*super().files, *(path for other in others for path in other.files)]
