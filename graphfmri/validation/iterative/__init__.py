"""Ridge for studies too large for a Gram matrix.

Ridge in its dual form solves (K + αI) a = y, where K = X Xᵀ is the training rows' Gram matrix. An
iterative solver needs only products K v, which are two passes over X, so K is never formed. Reading
X is the slow part, and so every fold, inner fold, target and penalty shares each pass.

From the outside in:

- `iterative_route.py` groups an arm's folds into tasks.
- `iterative_ridge.py` sets up a task's equations, and steps them all together.
- `penalty_path.py` says when one candidate in one fold is solved well enough.
- `ridge_system.py` holds the equations of one training set.
- `feature_chunks.py` stores X, and multiplies by it.
"""
