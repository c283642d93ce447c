"""The paper behind each of the named atlases, for the methods paragraph."""

from graphfmri.options import Citation

ATLAS_CITATIONS = {
    "aal": Citation(
        "Tzourio-Mazoyer et al. 2002",
        "Tzourio-Mazoyer N et al. (2002). Automated anatomical labeling of activations in SPM "
        "using a macroscopic anatomical parcellation of the MNI MRI single-subject brain. "
        "NeuroImage 15, 273-289.",
    ),
    "basc": Citation(
        "Bellec et al. 2010",
        "Bellec P et al. (2010). Multi-level bootstrap analysis of stable clusters in "
        "resting-state fMRI. NeuroImage 51, 1126-1139.",
    ),
    "schaefer": Citation(
        "Schaefer et al. 2018",
        "Schaefer A et al. (2018). Local-global parcellation of the human cerebral cortex "
        "from intrinsic functional connectivity MRI. Cerebral Cortex 28, 3095-3114.",
    ),
    "harvard_oxford": Citation(
        "Desikan et al. 2006",
        "Desikan RS et al. (2006). An automated labeling system for subdividing the human "
        "cerebral cortex on MRI scans into gyral based regions of interest. NeuroImage 31, "
        "968-980.",
    ),
    "difumo": Citation(
        "Dadi et al. 2020",
        "Dadi K et al. (2020). Fine-grain atlases of functional modes for fMRI analysis. "
        "NeuroImage 221, 117126.",
    ),
    "msdl": Citation(
        "Varoquaux et al. 2011",
        "Varoquaux G et al. (2011). Multi-subject dictionary learning to segment an atlas of "
        "brain spontaneous activity. Information Processing in Medical Imaging, 562-573.",
    ),
    "power": Citation(
        "Power et al. 2011",
        "Power JD et al. (2011). Functional network organization of the human brain. Neuron "
        "72, 665-678.",
    ),
    "seitzman": Citation(
        "Seitzman et al. 2020",
        "Seitzman BA et al. (2020). A set of functionally-defined brain regions with improved "
        "representation of the subcortex and cerebellum. NeuroImage 206, 116290.",
    ),
    "dosenbach": Citation(
        "Dosenbach et al. 2010",
        "Dosenbach NUF et al. (2010). Prediction of individual brain maturity using fMRI. "
        "Science 329, 1358-1361.",
    ),
}
