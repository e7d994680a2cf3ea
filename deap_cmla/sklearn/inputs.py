"""Which inputs an estimator accepts, and a univariate ranking of the features."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.feature_selection import f_classif, f_regression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, TargetEncoder
from sklearn.utils import assert_all_finite, get_tags

from deap_cmla.arrays import Array


def is_data_frame(X: Any) -> bool:
    """Whether `X` is a pandas data frame."""
    return hasattr(X, "iloc") and X.ndim == 2


def find_numeric_columns(frame: Any) -> Array:
    """Which columns of a data frame hold numbers or booleans."""
    return np.array([dtype.kind in "biuf" for dtype in frame.dtypes], dtype=bool)


def check_frame_is_finite(frame: Any) -> None:
    """Raise scikit-learn's error for a missing or infinite number."""
    assert_all_finite(_convert_numeric_columns(frame), input_name="X")


def accepts_nan(estimator: Any) -> bool:
    """Whether `estimator` accepts NaN. The tags of most meta-estimators deny it regardless."""
    if get_tags(estimator).input_tags.allow_nan or _removes_nan(estimator):
        return True
    if isinstance(estimator, Pipeline):
        steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
        return all(map(accepts_nan, steps))
    children = list(_iterate_estimators(list(estimator.get_params(deep=False).values())))
    return bool(children) and all(map(accepts_nan, children))


def _removes_nan(estimator: Any) -> bool:
    """Whether there is an imputer, or an encoder of missing values, at any depth."""
    return any(
        hasattr(part, "missing_values") or isinstance(part, OneHotEncoder | TargetEncoder)
        for part in [estimator, *estimator.get_params(deep=True).values()]
    )


def _iterate_estimators(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _iterate_estimators(item)
    elif hasattr(value, "__sklearn_tags__") and not isinstance(value, type):
        yield value


def rank_features(X: Any, y: Any, is_classification: bool) -> Array:
    """The column indices by descending F statistic. Non-numeric columns have none, and lead."""
    statistics = np.full(X.shape[1], np.inf)
    is_numeric = np.ones(X.shape[1], dtype=bool)
    if is_data_frame(X):
        is_numeric, X = find_numeric_columns(X), _convert_numeric_columns(X)
    elif X.dtype.kind not in "biuf":
        return np.arange(X.shape[1])
    X = X.astype(float)
    if issparse(X):
        X.data[~np.isfinite(X.data)] = 0
    else:
        is_finite = np.isfinite(X)
        means = X.sum(axis=0, where=is_finite) / np.maximum(is_finite.sum(axis=0), 1)
        X = np.where(is_finite, X - means, 0)
    if is_numeric.any():
        test = f_classif if is_classification else f_regression
        with warnings.catch_warnings(action="ignore"):  # constant columns, whose statistic is NaN
            by_target = [test(X, target)[0] for target in np.asarray(y).reshape(X.shape[0], -1).T]
        statistics[is_numeric] = np.fmax(by_target, 0).sum(axis=0)
    return np.argsort(-statistics, kind="stable")


def _convert_numeric_columns(frame: Any) -> Array:
    return frame.iloc[:, find_numeric_columns(frame)].to_numpy(dtype=float, na_value=np.nan)
