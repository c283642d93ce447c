"""`VoxelRegions` from their `arrays`. Their names, and those of the kinds, are file format."""

from graphfmri.arrays import Arrays
from graphfmri.data.brain.geometry.composites import Joined, Masked, Subset
from graphfmri.data.brain.geometry.extraction import VoxelRegions
from graphfmri.data.brain.geometry.label_volumes import Volume
from graphfmri.data.brain.geometry.spheres import Spheres


def regions_from_arrays(arrays: Arrays) -> VoxelRegions:
    """Return the regions whose `arrays` these are."""
    match str(arrays["kind"]):
        case "labels":
            return Volume(arrays["nodes"], arrays["affine"], int(arrays["n_nodes"]))
        case "spheres":
            return Spheres(arrays["centres"], arrays["radii"])
        case "maps":
            # SciPy's sparse arrays are slow to import.
            from graphfmri.data.brain.geometry.overlapping_maps import OverlappingMaps

            return OverlappingMaps.from_arrays(arrays)
        case "joined":
            numbers = range(int(arrays["n_parts"]))
            return Joined(tuple(_under(str(number), arrays) for number in numbers))
        case "masked":
            return Masked(_under("regions", arrays), arrays["mask"], arrays["mask_affine"])
        case "subset":
            return Subset(_under("regions", arrays), arrays["kept"])
        case unknown:
            raise ValueError(f"its atlas is of the unknown kind {unknown}")


def _under(prefix: str, arrays: Arrays) -> VoxelRegions:
    """Return the regions whose arrays are named as in `PREFIX.nodes`."""
    start = f"{prefix}."
    names = [name for name in arrays if name.startswith(start)]
    return regions_from_arrays({name.removeprefix(start): arrays[name] for name in names})
