"""Cross-validated scores of feature subsets."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing  # noqa: PLC2701 (documented API)
from sklearn.utils.parallel import delayed

from deap_cmla.arrays import Array, Floats

SCORE_DIGITS = 12  # scores that agree this far differ by rounding alone


@dataclass(frozen=True)
class CrossValidation:
    """An estimator with its data, folds and metadata."""

    estimator: Any
    X: Any
    y: Any
    folds: list[tuple[Array, Array]]
    scorer: Any
    fit_params: dict[str, Any]
    score_params: dict[str, Any]

    def compute_scores(self, columns_by_fold: Sequence[Array]) -> list[float] | ValueError:
        """The score in each fold, or the error with which the estimator rejects its input.

        Unlike `cross_val_score`, this can weight the scores without metadata routing, and can use
        different columns in each fold.
        """
        scores = []
        for (train, test), columns in zip(self.folds, columns_by_fold, strict=True):
            X = _safe_indexing(self.X, columns, axis=1)
            try:
                model = clone(self.estimator)
                model.fit(*self.take_rows(X, train), **self._take_params(self.fit_params, train))
                params = self._take_params(self.score_params, test)
                scores.append(self.scorer(model, *self.take_rows(X, test), **params))
            except ValueError as error:
                return error
        return scores

    def take_rows(self, X: Any, rows: Array) -> list[Any]:
        """The positional arguments of `fit` for `rows`: X, and y unless it is None."""
        return [_safe_indexing(data, rows) for data in (X, self.y) if data is not None]

    def _take_params(self, params: dict[str, Any], rows: Array) -> dict[str, Any]:
        """`params`, with only `rows` of each value that has one entry per sample."""
        selected = dict(params)
        for name, value in params.items():
            shape = (
                (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
            )
            if shape[:1] == self.X.shape[:1]:
                selected[name] = _safe_indexing(value, rows)
        return selected


class SubsetScorer:
    """Scores each subset at most once, and keeps the best subset of each size."""

    def __init__(self, validation: CrossValidation, parallel: Any) -> None:
        self.validation = validation
        self.evaluation_count = 0
        self.failure_count = 0
        self.first_error: ValueError | None = None
        #: The score and the sorted column indices, by size.
        self.best_by_size: dict[int, tuple[float, Array]] = {}
        self._parallel = parallel
        self._scores: dict[bytes, float] = {}

    def score_subsets(self, subsets: Iterable[Array]) -> list[float]:
        """The score of each array of column indices, or NaN where the estimator failed."""
        subsets = [np.sort(subset).astype(np.int32) for subset in subsets]
        new = {key: subset for subset in subsets if (key := subset.tobytes()) not in self._scores}
        fold_count = len(self.validation.folds)
        scores = self.score_by_fold([subset] * fold_count for subset in new.values())
        for (key, subset), mean in zip(new.items(), scores.mean(axis=1), strict=True):
            self._scores[key] = score = float(f"{mean:.{SCORE_DIGITS}g}")
            incumbent = self.best_by_size.get(len(subset))
            if not math.isnan(score) and (incumbent is None or score > incumbent[0]):
                self.best_by_size[len(subset)] = score, subset
        return [self._scores[subset.tobytes()] for subset in subsets]

    def score_by_fold(self, selections: Iterable[Sequence[Array]]) -> Floats:
        """A row of fold scores for each selection, which has column indices for each fold."""
        outcomes = self._parallel(map(delayed(self.validation.compute_scores), selections))
        errors = [outcome for outcome in outcomes if isinstance(outcome, ValueError)]
        self.evaluation_count += len(outcomes)
        self.failure_count += len(errors)
        self.first_error = self.first_error or next(iter(errors), None)
        failure = [math.nan] * len(self.validation.folds)
        rows = [failure if isinstance(outcome, ValueError) else outcome for outcome in outcomes]
        return np.reshape(rows, (len(rows), len(failure)))

    def find_best(self) -> tuple[float, Array] | None:
        """The highest score and its columns. Of equal scores, the smaller subset wins."""
        return max(self.best_by_size.values(), key=lambda b: (b[0], -len(b[1])), default=None)
