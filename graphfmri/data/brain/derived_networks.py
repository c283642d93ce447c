"""Networks for regions that have none of their own, from their overlap with another atlas's.

Nothing is downloaded for this unless the config asks, so no result depends on a connection.
"""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np

from graphfmri.data.brain.domain import NO_NETWORK, Domain
from graphfmri.errors import InputError

SCHAEFERS_ATLAS = "Schaefer's atlas"
"""What results call it as the source of derived networks."""
_LEAST_SHARE_IN_NETWORKS = 0.25
"""A subcortical region touches the cortex with less, and gets no network."""
_TABLE = Path(__file__).with_name("derived_networks.tsv")
"""What `with_networks_of` gives for some named atlases and Schaefer's 200 parcels."""


def with_networks_of(reference: Domain, atlas: Domain, title: str) -> Domain:
    """Return the atlas with each region in the `reference`'s network that it overlaps most.

    `title` is what messages and results call the reference.
    """
    assert atlas.volume is not None and reference.volume is not None
    networks = [name for name in reference.network_names if name != NO_NETWORK]
    if not networks:
        raise InputError(
            f"`parcellation.networks`: {title} has no networks. Give it `names`, a table with a "
            "column `network`."
        )
    # Codes count the networks from 1, and 0 is outside all of them.
    code_of = {name: code for code, name in enumerate(networks, 1)}
    code_of_node = np.array([0, *(code_of.get(name, 0) for name in reference.networks or ())])
    # With a border, so that what lies beyond the reference's grid counts as outside too.
    border = max(reference.volume.nodes.shape) // 4
    codes = np.pad(code_of_node.astype(np.int16)[reference.volume.nodes], border)
    shift = np.eye(4)
    shift[:3, 3] = -border
    extraction = atlas.volume.on_image(codes.shape, reference.volume.affine @ shift)
    overlaps = extraction.overlaps(codes, n_codes=1 + len(networks))

    in_networks = overlaps[:, 1:]
    has_network = in_networks.sum(axis=1) > _LEAST_SHARE_IN_NETWORKS * overlaps.sum(axis=1)
    if not has_network.any():
        raise InputError(
            f"`parcellation.networks`: no region of the atlas lies in {title}. Both must be in one "
            "space, and Schaefer's has only the cortex. Remove the key, or name another atlas."
        )
    derived = [
        networks[best] if is_in_one else NO_NETWORK
        for best, is_in_one in zip(in_networks.argmax(axis=1), has_network, strict=True)
    ]
    return replace(atlas, networks=derived, networks_from=title)


def with_tabled_networks(atlas: Domain, name: str) -> Domain:
    """Return a named atlas with the derived networks that come with graphfmri, if any do."""
    with _TABLE.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        networks = [row["network"] for row in rows if row["atlas"] == name]
    if not networks:
        return atlas
    if len(networks) != len(atlas):
        raise InputError(
            f"The atlas {name} should have {len(networks)} regions, but its copy has {len(atlas)}. "
            "Delete that from the data folder, so that it is downloaded again."
        )
    return replace(atlas, networks=networks, networks_from=SCHAEFERS_ATLAS)
