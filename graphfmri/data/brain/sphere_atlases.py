"""Atlases of spheres, from the user's table of coordinates or from one that comes with nilearn."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import NO_NETWORK, Domain
from graphfmri.data.brain.geometry.spheres import Spheres
from graphfmri.data.brain.region_tables import read_spheres
from graphfmri.errors import InputError, counted
from graphfmri.limits import MAX_REGIONS

_DEFAULT_RADIUS = 5


def spheres_of_table(path: Path, radius: float | None) -> Domain:
    """Return a sphere for each row. A `radius` replaces the table's own."""
    regions, radii = read_spheres(path, needs_radii=radius is None)
    if len(regions) > MAX_REGIONS:
        raise InputError(f"{path} has {len(regions)} rows. The limit is {MAX_REGIONS} regions.")
    first_at: dict[tuple[float, ...], str] = {}
    for name, centre in zip(regions.names, np.asarray(regions.coordinates).tolist(), strict=True):
        if tuple(centre) in first_at:
            raise InputError(
                f"{path} has the regions '{first_at[tuple(centre)]}' and '{name}' at the same "
                "coordinates. Remove one."
            )
        first_at[tuple(centre)] = name
    return _with_spheres(regions, radius, radii)


def named_spheres(name: str, radius: float | None) -> Domain:
    """Return `power`, `seitzman` or `dosenbach`, with the regions in their published order."""
    from nilearn import datasets  # slow to import

    radii = None
    networks = None
    if name == "power":
        table = datasets.fetch_coords_power_2011()
        names = [str(number) for number in table.rois["roi"]]
    elif name == "seitzman":
        table = datasets.fetch_coords_seitzman_2018(ordered_regions=False)
        names = [f"{structure} {number}" for number, structure in enumerate(table.regions, 1)]
        networks = [NO_NETWORK if each == "unassigned" else str(each) for each in table.networks]
        radii = table.radius
    else:
        table = datasets.fetch_coords_dosenbach_2010(ordered_regions=False)
        names = list(table.labels)
        networks = list(table.networks)
    regions = Domain(
        names=names,
        labels=np.arange(1, len(names) + 1),
        coordinates=table.rois[["x", "y", "z"]].to_numpy(float),
        networks=networks,
    )
    if networks:
        remark = (
            f"The regions of {name} are in their published order, and not sorted by network as "
            "nilearn gives them by default. A graph without names must have that order."
        )
        regions = replace(regions, has_two_orders=True, remarks=(remark,))
    return _with_spheres(regions, radius, radii)


def _with_spheres(regions: Domain, radius: float | None, own_radii: Array | None) -> Domain:
    """Return the regions with a sphere around each, and a remark if some of those overlap."""
    centres = np.asarray(regions.coordinates)
    if radius is None and own_radii is not None:
        radii = np.asarray(own_radii, float)
    else:
        radii = np.full(len(centres), radius or _DEFAULT_RADIUS, float)
    n_overlapping = 0
    for sphere, centre in enumerate(centres):
        distances = np.linalg.norm(centres[:sphere] - centre, axis=1)
        n_overlapping += int((distances < radii[:sphere] + radii[sphere]).sum())
    remarks = regions.remarks
    if n_overlapping:
        remarks += (
            f"The atlas has {counted(n_overlapping, 'pair')} of spheres that overlap. Shared "
            "voxels count in both, which raises their correlation.",
        )
    return replace(regions, volume=Spheres(centres, radii), remarks=remarks)
