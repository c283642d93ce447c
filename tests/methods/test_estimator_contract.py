"""The public estimators behave as scikit-learn expects."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import graphfmri
from tests.cases import coupled_series

ON_VECTORS = [
    graphfmri.DissimilarityEmbedding(),
    graphfmri.DissimilarityEmbedding(prototypes=3),
    graphfmri.SpectralEmbedding(components=2),
    graphfmri.GraphFourierTransform(),
    graphfmri.GraphWaveletTransform(),
    graphfmri.FunctionalTreeClassifier(),
    graphfmri.BoostedFunctionalTrees(trees=3),
]
ON_MATRICES = [
    graphfmri.DirectEmbedding(),
    graphfmri.TangentEmbedding(),
    graphfmri.DissimilarityEmbedding(),
    graphfmri.SpectralEmbedding(5),
]


@estimator_checks.parametrize_with_checks(ON_VECTORS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("embedding", ON_MATRICES, ids=repr)
def test_embeddings_of_matrices_work_in_a_pipeline(embedding):
    # scikit-learn's data-driven checks feed only vectors, so these are the ones that apply.
    name = type(embedding).__name__
    estimator_checks.check_no_attributes_set_in_init(name, embedding)
    estimator_checks.check_parameters_default_constructible(name, embedding)
    estimator_checks.check_set_params(name, embedding)
    graphs = np.array([np.corrcoef(series.T) for series in coupled_series(coupling=3)])
    untouched = graphs.copy()
    pipeline = make_pipeline(clone(embedding), RidgeClassifier())
    assert cross_val_score(pipeline, graphs, np.arange(20) % 2).mean() > 0.85
    np.testing.assert_array_equal(graphs, untouched)
