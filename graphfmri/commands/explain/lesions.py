"""The arms that leave a variant one network's features alone, or all features without them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphfmri.data.brain.domain import NO_NETWORK
from graphfmri.validation.arm import Arm


class Lesion(NamedTuple):
    network: str
    mode: str
    """`alone` or `without`."""
    arm: Arm


def lesion_arms(arm: Arm) -> list[Lesion]:
    """Return each network's lesions, of those that keep any feature.

    A network's features are its nodes, or all edges with an end in it.
    """
    domain = arm.places
    layout = arm.features.layout
    if layout is None or len(domain.network_names) < 2:
        return []
    codes = {name: code for code, name in enumerate(domain.network_names) if name != NO_NETWORK}
    networks_of_ends = domain.network_codes[np.array(layout.ends(len(domain)))]
    in_a_layer = [(networks_of_ends == code).any(axis=0) for code in codes.values()]
    in_networks = np.tile(in_a_layer, len(layout.layers))

    lesions = []
    for network, in_network in zip(codes, in_networks, strict=True):
        for mode, kept in (("alone", in_network), ("without", ~in_network)):
            if kept.any():
                lesioned = replace(arm, only_features=np.flatnonzero(kept), in_networks=in_networks)
                lesions.append(Lesion(network, mode, lesioned))
    return lesions
