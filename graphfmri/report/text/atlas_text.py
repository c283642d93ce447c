"""What the methods paragraph says of an atlas."""

from collections.abc import Iterator
from pathlib import Path

from graphfmri.config.variants import as_text
from graphfmri.data.brain.derived_networks import SCHAEFERS_ATLAS
from graphfmri.data.brain.geometry.composites import plain_parts
from graphfmri.data.brain.geometry.label_volumes import Volume
from graphfmri.data.brain.geometry.spheres import Spheres
from graphfmri.data.brain.named_atlases import NAMED_ATLASES
from graphfmri.data.brain.parcellation import Atlas, Parcellation
from graphfmri.data.formats.nifti import is_image
from graphfmri.data.study.study import Study

_SCHAEFER = NAMED_ATLASES["schaefer"].citation


def describe_atlas(options: Parcellation, study: Study) -> Iterator[str]:
    """Yield what the regions were, how images gave their signals, and whence their networks."""
    domain = study.domain
    if not options.has_places:
        return
    sources = ", joined with ".join(_name(part) for part in options.parts)
    yield f"The {len(domain)} regions were those of {sources}."
    has_images = any(is_image(Path(path)) for path in study.input_hashes)
    if domain.volume and has_images:
        for part, regions in zip(options.parts, plain_parts(domain.volume), strict=True):
            title = as_text(part.atlas)
            if isinstance(regions, Spheres):
                extremes = sorted({regions.radii.min(), regions.radii.max()})
                radii = " to ".join(f"{radius:g}" for radius in extremes)
                yield f"Signals of {title} were means over spheres with a radius of {radii} mm."
            elif not isinstance(regions, Volume):
                yield (
                    f"Signals of {title} were the coefficients of a least-squares fit of all its "
                    "maps to each volume."
                )
        if options.join:
            yield "A voxel that several of the joined atlases had was given to the first."
    if domain.networks_from:
        source = domain.networks_from
        if source == SCHAEFERS_ATLAS:
            source += f" ({_SCHAEFER.short})"
        yield (
            f"Networks for {as_text(options.parts)} were derived: each region was assigned to the "
            f"network of {source} that it overlapped most."
        )


def atlas_references(options: Parcellation, study: Study) -> list[str]:
    """Return the references of the named atlases that were used. The user's files have none."""
    atlases = [*options.parts, options.networks] if options.networks else options.parts
    names = [part.atlas for part in atlases if isinstance(part.atlas, str)]
    if study.domain.networks_from == SCHAEFERS_ATLAS:
        names.append("schaefer")
    return [NAMED_ATLASES[name].citation.full for name in names]


def _name(part: Atlas) -> str:
    """Return words such as `the basc atlas (Bellec et al. 2010), split into connected pieces`."""
    name = f"the {as_text(part.atlas)} atlas"
    if isinstance(part.atlas, str):
        name += f" ({NAMED_ATLASES[part.atlas].citation.short})"
    return f"{name}, split into connected pieces" if part.split else name
