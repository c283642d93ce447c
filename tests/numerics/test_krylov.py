"""The Lanczos solver against a direct solve of (K + αI) x = b."""

import numpy as np
import pytest

from graphfmri.numerics.solvers.krylov import KEPT_VECTORS, Lanczos

ALPHAS = np.array([10, 0.1, 0.001])


def gram_matrix(n_rows, rank=None, decay=1.0):
    """Return a matrix with random eigenvectors, whose k-th eigenvalue is 1 / k ** decay."""
    rank = rank or n_rows
    vectors = np.linalg.qr(np.random.default_rng(0).normal(size=(n_rows, rank)))[0]
    return vectors / np.arange(1, rank + 1) ** decay @ vectors.T


def right_sides(n_sides, n_rows):
    return np.random.default_rng(1).normal(size=(n_sides, n_rows))


def solver_after(n_steps, gram, sides, alphas=ALPHAS, project=np.copy, track=np.copy):
    """Return the solver after so many steps. By default it tracks the solutions themselves."""
    solver = Lanczos(sides, alphas, project)
    for _ in range(n_steps):
        solver.advance(solver.vectors @ gram, track(solver.vectors))
    return solver


def solve_directly(gram, sides, alphas=ALPHAS):
    """Return (n_alphas, n_sides, n_rows) the exact solutions."""
    identity = np.eye(len(gram))
    return np.array([np.linalg.solve(gram + alpha * identity, sides.T).T for alpha in alphas])


def assert_close(solutions, expected):
    """Compare each solution relative to its norm, loosely: the basis is in single precision."""
    errors = np.linalg.norm(solutions - expected, axis=-1)
    assert (errors <= 1e-4 * np.linalg.norm(expected, axis=-1)).all()


def test_every_penalty_and_right_side_is_solved_at_once():
    gram = gram_matrix(80)
    sides = right_sides(3, 80)
    assert_close(solver_after(50, gram, sides).solutions, solve_directly(gram, sides))


@pytest.mark.parametrize("n_steps", [1, 3, 8])
def test_the_stated_residuals_are_the_true_ones(n_steps):
    gram = gram_matrix(80)
    sides = right_sides(3, 80)
    solver = solver_after(n_steps, gram, sides)
    left_sides = solver.solutions @ gram + ALPHAS[:, None, None] * solver.solutions
    true_norms = np.linalg.norm(sides - left_sides, axis=-1)
    assert true_norms[-1].min() > 0.1  # the weakest penalty is far from solved
    np.testing.assert_allclose(solver.residuals, true_norms, rtol=1e-4, atol=1e-5)


def test_a_tracked_image_of_the_vectors_gives_that_image_of_the_solution():
    gram = gram_matrix(80)
    sides = right_sides(2, 80)
    image = np.random.default_rng(2).normal(size=(80, 5))
    solver = solver_after(50, gram, sides, track=lambda vectors: vectors @ image)
    assert_close(solver.solutions, solve_directly(gram, sides) @ image)


def test_the_equations_hold_within_the_subspace():
    gram = gram_matrix(80)
    sides = right_sides(2, 80)
    removed = np.linalg.qr(np.random.default_rng(2).normal(size=(80, 4)))[0]
    projector = np.eye(80) - removed @ removed.T
    solver = solver_after(50, gram, sides, project=lambda vectors: vectors @ projector)
    assert_close(solver.solutions, solve_directly(projector @ gram @ projector, sides @ projector))


def test_steps_after_the_solution_is_found_do_not_spoil_it():
    gram = gram_matrix(40, rank=3)
    sides = right_sides(2, 40)
    for n_steps in (4, 20):
        assert_close(solver_after(n_steps, gram, sides).solutions, solve_directly(gram, sides))


def test_a_right_side_of_zeros_gives_zeros_and_leaves_the_others_alone():
    gram = gram_matrix(80)
    sides = right_sides(2, 80)
    sides[0] = 0
    solver = solver_after(50, gram, sides)
    assert not solver.solutions[:, 0].any()
    assert not solver.residuals[:, 0].any()
    assert_close(solver.solutions[:, 1], solve_directly(gram, sides)[:, 1])


def test_it_still_converges_once_it_keeps_no_more_vectors():
    """Eigenvalues that rise as k² do not cluster, so this takes many steps."""
    gram = gram_matrix(500, decay=-2.0)
    sides = right_sides(1, 500)
    alphas = np.array([500.0])
    assert solver_after(KEPT_VECTORS, gram, sides, alphas).residuals.item() > 1e-3
    solver = solver_after(3 * KEPT_VECTORS, gram, sides, alphas)
    assert_close(solver.solutions, solve_directly(gram, sides, alphas))
