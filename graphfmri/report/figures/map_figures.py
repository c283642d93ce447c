"""Which figures a map gets."""

from collections.abc import Iterator

from graphfmri.report.figures.bar_figures import global_histogram, node_bars
from graphfmri.report.figures.brain_map import BrainMap
from graphfmri.report.figures.brain_views import can_be_drawn, is_in_mni, on_the_brain
from graphfmri.report.figures.connectome_figure import connectome
from graphfmri.report.figures.drawing import Exhibit
from graphfmri.report.figures.matrix_figures import edge_matrix, network_matrix


def map_exhibits(brain_map: BrainMap, name: str) -> Iterator[Exhibit]:
    """Yield every figure that the map's domain allows. Their names start with `name`."""
    domain = brain_map.domain
    if brain_map.centre:
        yield global_histogram(brain_map, name)
    if brain_map.of_edges:
        yield edge_matrix(brain_map, name)
        if len(domain.network_names) > 1:
            yield network_matrix(brain_map, name)
        if brain_map.highlights.any() and is_in_mni(domain):
            yield connectome(brain_map, name)
    else:
        if brain_map.highlights.any() and can_be_drawn(domain):
            yield on_the_brain(brain_map, name)
        if domain.keeps_series:  # regions have names worth listing, and voxels do not
            yield node_bars(brain_map, name)
