"""scikit-learn's classifiers and regressors by class name. Nothing else can be named."""

import inspect
from functools import cache
from typing import Any

from graphfmri.errors import InputError, suggest


@cache
def estimator_classes() -> dict[str, Any]:
    """Those that can be built from plain values, which leaves out wrappers of other estimators."""
    from sklearn.utils import all_estimators

    return {
        name: estimator
        for name, estimator in all_estimators(["classifier", "regressor"])
        if all(p.default is not p.empty for p in inspect.signature(estimator).parameters.values())
    }


def check_estimator_params(name: str, params: dict[str, Any]) -> None:
    known = inspect.signature(estimator_classes()[name]).parameters
    for key, value in params.items():
        if key not in known:
            raise InputError(f"{name} has no parameter '{key}'. {suggest(key, known)}")
        if is_tuned(value) and not (isinstance(value["tune"], list) and value["tune"]):
            raise InputError(f"params.{key}.tune should be a list of values.")


def is_tuned(value: Any) -> bool:
    return isinstance(value, dict) and set(value) == {"tune"}
