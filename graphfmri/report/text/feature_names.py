"""The regions, networks and places that each feature belongs to, for every file that lists them."""

import numpy as np
import pandas as pd

from graphfmri.data.brain.domain import Domain
from graphfmri.methods.features.feature_method import FeatureLayout


def feature_frame(layout: FeatureLayout, domain: Domain) -> pd.DataFrame:
    """Return one row for each feature, in their order. Only an edge has an `other_region`.

    Its texts are categories, since there may be millions of rows and are few different names.
    """
    n_layers = len(layout.layers)
    first_in_a_layer, second_in_a_layer = layout.ends(len(domain))
    first = np.tile(first_in_a_layer, n_layers)
    second = np.tile(second_in_a_layer, n_layers)
    of_edges = layout.of == "edges"
    names = pd.Categorical(domain.names)
    networks = pd.Categorical(domain.networks or [""] * len(domain))
    blank = pd.Categorical([""]).repeat(len(first))
    frame = pd.DataFrame(
        {
            "region": names[first],
            "other_region": names[second] if of_edges else blank,
            "network": networks[first],
            "other_network": networks[second] if of_edges else blank,
            **derived_column(domain),
            "layer": pd.Categorical(layout.layers).repeat(len(first_in_a_layer)),
        }
    )
    if domain.coordinates is not None:
        coordinates = domain.coordinates.round(1)
        frame[["x", "y", "z"]] = coordinates[first]
        if of_edges:
            frame[["other_x", "other_y", "other_z"]] = coordinates[second]
    return frame


def derived_column(domain: Domain) -> dict[str, str]:
    """Return the column that marks networks as derived, or none if they are the atlas's own."""
    return {"networks_derived_from": domain.networks_from} if domain.networks_from else {}


def with_plain_texts(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with its categories as texts, which users can compare and join."""
    return frame.astype(dict.fromkeys(frame.select_dtypes("category"), str))


def named_feature_frame(layout: FeatureLayout, domain: Domain) -> pd.DataFrame:
    """Return `feature_frame` with a `name` in front, as in `Insula_L ~ Insula_R, scale 2`."""
    frame = with_plain_texts(feature_frame(layout, domain))
    names = frame["region"]
    if layout.of == "edges":
        names = names + " ~ " + frame["other_region"]
    if len(layout.layers) > 1:
        names = names + ", " + frame["layer"]
    frame.insert(0, "name", names)
    return frame
