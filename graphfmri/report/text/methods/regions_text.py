"""What the regions were, how images gave their signals, and whence their networks."""

from collections.abc import Iterator

from graphfmri.data.brain.atlas_citations import ATLAS_CITATIONS
from graphfmri.data.brain.derived_networks import SCHAEFERS_ATLAS
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.geometry.composites import plain_parts
from graphfmri.data.brain.geometry.label_volumes import Volume
from graphfmri.data.brain.geometry.spheres import Spheres
from graphfmri.data.brain.parcellation import Atlas, Parcellation
from graphfmri.data.study.select import Selection
from graphfmri.data.study.study import Study
from graphfmri.options import Cite, Detail, Part, Setting, phrase
from graphfmri.report.text.methods.participants_text import for_members
from graphfmri.report.text.methods.statements import (
    Statement,
    choice,
    fact,
    quoted_list,
    so_many,
    span,
)

_TITLES = {
    "aal": "cerebral AAL",
    "basc": "BASC",
    "schaefer": "Schaefer",
    "harvard_oxford": "cortical Harvard-Oxford",
    "difumo": "DiFuMo",
    "msdl": "MSDL",
    "power": "Power",
    "seitzman": "Seitzman",
    "dosenbach": "Dosenbach",
}


def describe_regions(
    options: Parcellation | None,
    atlas: Domain | None,
    selection: Selection,
    study: Study,
    cite: Cite,
) -> Iterator[Statement]:
    """Yield statements on a study's nodes. `atlas` has the regions that the `options` name."""
    domain = study.domain
    has_regions = domain.keeps_series  # and not voxels or vertices
    regions = (domain.whole or domain) if has_regions else atlas
    if options and options.has_places and regions:
        yield _describe_atlas(options, len(regions), cite)
    elif has_regions:
        yield from for_members(selection, lambda member: _describe_as_given(member, study, cite))
    if options and (options.mask or any(part.mask for part in options.parts)):
        masks = tuple(part.mask for part in (options, *options.parts) if part.mask)
        masking = phrase("the mask", "we used only the voxels inside a mask of our own")
        yield Statement(masking, topic="mask", files=masks)
    if options and any(part.names for part in (options, *options.parts)):
        yield fact("a table of our own gave the regions' names, and any networks and positions")
    if options and options.mesh:
        yield fact("the regions' positions came from a cortical mesh of our own")
    yield from for_members(selection, _describe_dropped)
    if selection.members:
        yield from _describe_dropped(selection)


def _describe_atlas(options: Parcellation, n_regions: int, cite: Cite) -> Statement:
    is_at_resolution = not options.join and options.resolution == n_regions
    count = Setting if is_at_resolution else Detail
    parts: list[Part | None] = ["we used the", count("{} regions", n_regions), "of"]
    for place, part in enumerate(options.parts):
        if place:
            parts.append(", joined with")
        parts.append(_title(part))
        if isinstance(part.atlas, str):
            parts.append(cite(ATLAS_CITATIONS[part.atlas]))
        if part.resolution and not is_at_resolution:
            parts.append(Setting("at a resolution of {}", part.resolution))
        if part.split:
            parts.append(Setting(", {}", "split into connected pieces"))
        if part.radius:
            parts.append(Setting(", as spheres of radius {} mm", part.radius))
    if options.join:
        parts.append(", where a shared voxel went to the first")
    name = " joined with ".join(map(_title, options.parts))
    return Statement(phrase(name, *parts), topic="atlas", files=tuple(options.files))


def _title(part: Atlas) -> str:
    """Return words such as `the symmetric BASC atlas`."""
    if part.atlas == "basc":
        return f"the {'symmetric' if part.version == 'sym' else 'asymmetric'} BASC atlas"
    if isinstance(part.atlas, str):
        return f"the {_TITLES[part.atlas]} atlas"
    if part.is_on_surface:
        return "a surface atlas of our own"
    return "a list of coordinates of our own" if part.is_of_spheres else "an atlas of our own"


def _describe_as_given(member: Selection, study: Study, cite: Cite) -> Iterator[Statement]:
    """Yield the regions of data that came averaged."""
    count = Detail("{} regions", len(study.domain.whole or study.domain))
    atlas = member.dataset.regions_in_words(cite)
    if atlas:
        yield choice(
            "atlas", "the data came averaged over the", count, "of", *atlas.parts, name=atlas.name
        )
    else:
        yield choice("atlas", "the data came as values in", count, name="the data's own regions")


def describe_extraction(
    options: Parcellation | None, selection: Selection, domain: Domain
) -> Iterator[Statement]:
    """Yield how each atlas turned images into the regions' signals, if there were images."""
    if not (options and any(part.images for part in selection.parts)):
        return
    if not domain.volume:
        yield fact("a region's signal was the mean over its vertices or voxels")
        return
    for part, regions in zip(options.parts, plain_parts(domain.volume), strict=True):
        which = f"in {_title(part)}," if options.join else None
        if isinstance(regions, Spheres):
            radii = Detail("of radius {} mm", span(regions.radii.tolist()))
            yield fact(which, "a region's signal was the mean over a sphere", radii)
        elif isinstance(regions, Volume):
            yield fact(which, "a region's signal was the mean over its voxels")
        else:
            yield fact(
                which,
                "the regions' signals were the coefficients of a least-squares fit of all their "
                "overlapping maps to each volume",
            )


def _describe_dropped(selection: Selection) -> Iterator[Statement]:
    dropped = selection.dataset.drop_regions
    if dropped:
        yield choice(
            "dropped regions",
            f"we left out {so_many(len(dropped), 'region')}:",
            Setting("{}", quoted_list(dropped)),
        )


def describe_networks(
    options: Parcellation | None, domain: Domain, cite: Cite
) -> Iterator[Statement]:
    """Yield where the regions' networks came from, unless they are the atlas's own."""
    if not domain.networks_from:
        return
    reference = options.networks if options else None
    if domain.networks_from == SCHAEFERS_ATLAS:
        reference = Atlas(atlas="schaefer", resolution=200)
    source = _title(reference) if reference else "another atlas"
    if reference and isinstance(reference.atlas, str):
        source += f" {cite(ATLAS_CITATIONS[reference.atlas])}"
    yield fact(f"each region was assigned to the network of {source} that it overlapped most")
