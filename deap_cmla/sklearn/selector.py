"""The feature selector's scikit-learn interface."""

import numbers
import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.parallel import Parallel
from sklearn.utils.validation import check_is_fitted, validate_data

from deap_cmla import checks
from deap_cmla.arrays import Array
from deap_cmla.sklearn import inputs
from deap_cmla.sklearn.scoring import CrossValidation, SubsetScorer
from deap_cmla.sklearn.search import SubsetSearch
from deap_cmla.strategies.auto import AutoEDA
from deap_cmla.strategies.base import Strategy


class EDAFeatureSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the features with which `estimator` has the best cross-validated score.

    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> selector = EDAFeatureSelector(GaussianNB(), max_features=2, random_state=0).fit(X, y)
    >>> selector.get_support(indices=True)
    array([3])

    Of subsets with equal scores, the smaller wins. None is scored twice, and all on the same folds.

    - `max_evals`: how many subsets to score at most. Each costs a fit for every fold.
    - `min_features`, `max_features`: the sizes of the smallest and largest subsets to consider.
    - `pareto`: search for the best subset of every size, not only for the best of all.
    - `cv`, `scoring`, `n_jobs`: as in `cross_val_score`. `random_state` seeds the search.
    - `strategy`: a strategy's class, or a `functools.partial` of one with its settings.

    After `fit`, `support_` is the mask of the features kept, `best_score_` its mean score, and
    `n_evals_` the number of subsets scored. The dicts `supports_by_size_` and `scores_by_size_`
    have the mask and the score of the best subset found of each size.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        estimator: Any,
        *,
        max_evals: int = 200,
        min_features: int = 1,
        max_features: int | None = None,
        pareto: bool = False,
        cv: Any = 5,
        scoring: str | Callable[..., float] | None = None,
        strategy: Callable[..., Strategy] = AutoEDA,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.estimator = estimator
        self.max_evals = max_evals
        self.min_features = min_features
        self.max_features = max_features
        self.pareto = pareto
        self.cv = cv
        self.scoring = scoring
        self.strategy = strategy
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, groups: Any = None, **params: Any) -> Self:
        """Search for the best subset. With a number as `cv`, no fold splits one of the `groups`.

        `params` go to the estimator's `fit`, and `sample_weight` also to the scorer. With metadata
        routing enabled, each goes where it is requested.
        """
        max_evals = checks.integer("max_evals", self.max_evals)
        if not callable(self.strategy):
            raise TypeError(
                checks.format_argument_error("strategy", "a class, such as PBIL", self.strategy)
            )
        X, y = self._validate_input(X, y)
        feature_count = X.shape[1]
        min_size = _check_count("min_features", self.min_features, 1, feature_count)
        max_size = feature_count
        if self.max_features is not None:
            max_size = min(_check_count("max_features", self.max_features, min_size), max_size)
        scorer = check_scoring(self.estimator, self.scoring)
        fit_params, score_params = self._route_params(groups, params)
        folds = list(self._create_splitter(y, groups).split(X, y, groups))
        validation = CrossValidation(self.estimator, X, y, folds, scorer, fit_params, score_params)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        pareto = checks.flag("pareto", self.pareto)
        with Parallel(self.n_jobs) as parallel:
            scores = SubsetScorer(validation, parallel)
            search = SubsetSearch(
                scores, self.strategy, min_size, max_size, max_evals, pareto, seed
            )
            best = search.run()

        if best is None:
            raise scores.first_error or ValueError("every subset of features scored NaN")
        if scores.failure_count:
            warnings.warn(
                f"{scores.failure_count} of {scores.evaluation_count} subsets failed and were "
                f"skipped; the first with {scores.first_error!r}",
                FitFailedWarning,
                stacklevel=2,
            )
        self.scores_by_size_, self.supports_by_size_ = {}, {}
        for size, (score, columns) in sorted(scores.best_by_size.items()):
            self.scores_by_size_[size] = score
            self.supports_by_size_[size] = np.bincount(columns, minlength=feature_count) > 0
        self.best_score_, self.support_ = best[0], np.bincount(best[1], minlength=feature_count) > 0
        self.n_evals_ = scores.evaluation_count
        return self

    def transform(self, X: Any) -> Any:
        """The selected columns. A data frame with non-numeric columns stays a data frame."""
        if not inputs.is_data_frame(X) or inputs.find_numeric_columns(X).all():
            return super().transform(X)
        support = self.get_support()
        return self._validate_frame(X, reset=False).iloc[:, support]

    def get_metadata_routing(self) -> Any:
        """The routes of `fit`'s metadata: to the folds, the estimator and the scorer."""
        scorer = check_scoring(self.estimator, self.scoring)
        return (
            MetadataRouter(owner=self)
            .add_self_request(self)
            .add(estimator=self.estimator, method_mapping=_map_fit_to("fit"))
            .add(scorer=scorer, method_mapping=_map_fit_to("score"))
        )

    def _validate_input(self, X: Any, y: Any) -> tuple[Any, Any]:
        if inputs.is_data_frame(X):
            if y is not None or get_tags(self).target_tags.required:
                y = validate_data(self, y=y, multi_output=True)
            return self._validate_frame(X, reset=True), y
        allow_nan = get_tags(self).input_tags.allow_nan
        options = {"accept_sparse": "csc", "dtype": None, "ensure_all_finite": not allow_nan}
        if y is None:
            return validate_data(self, X, y, **options), None
        return validate_data(self, X, y, multi_output=True, **options)

    def _validate_frame(self, frame: Any, *, reset: bool) -> Any:
        checks.integer("the number of columns in X", frame.shape[1])
        if not get_tags(self).input_tags.allow_nan:
            inputs.check_frame_is_finite(frame)
        return validate_data(self, frame, skip_check_array=True, reset=reset)

    def _route_params(
        self, groups: Any, params: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The keyword arguments of the estimator's `fit`, and those of the scorer."""
        if get_config()["enable_metadata_routing"]:
            metadata = params if groups is None else params | {"groups": groups}
            routed = process_routing(self, "fit", **metadata)
            return dict(routed.estimator.fit), dict(routed.scorer.score)
        fit_params = dict(params)
        if (weights := fit_params.pop("sample_weight", None)) is None:
            return fit_params, {}
        prefix, estimator = "", self.estimator
        while isinstance(estimator, Pipeline):
            name, estimator = estimator.steps[-1]
            prefix += f"{name}__"
        return fit_params | {f"{prefix}sample_weight": weights}, {"sample_weight": weights}

    def _create_splitter(self, y: Any, groups: Any) -> Any:
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        if groups is None or not (self.cv is None or isinstance(self.cv, numbers.Integral)):
            return splitter
        # scikit-learn's default folds would ignore the groups, and so reward features that leak.
        cls = StratifiedGroupKFold if isinstance(splitter, StratifiedKFold) else GroupKFold
        return cls(splitter.n_splits)

    def _get_support_mask(self) -> Array:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags.allow_nan = inputs.accepts_nan(self.estimator)
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.target_tags.required = inner.target_tags.required
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _check_count(name: str, value: object, low: int, high: float = np.inf) -> int:
    if isinstance(value, float):
        # Elsewhere in scikit-learn, 1.0 means all features.
        raise TypeError(checks.format_argument_error(name, "a count, not a fraction", value))
    return checks.integer(name, value, low, high)


def _map_fit_to(method: str) -> Any:
    return MethodMapping().add(caller="fit", callee=method)
