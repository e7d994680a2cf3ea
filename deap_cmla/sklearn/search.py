"""The search over feature subsets."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.ndimage import convolve1d
from sklearn.base import is_classifier, is_regressor

from deap_cmla.arrays import Array, Floats
from deap_cmla.optimize import maximize
from deap_cmla.sklearn.inputs import rank_features
from deap_cmla.sklearn.scoring import SubsetScorer
from deap_cmla.space import Subset
from deap_cmla.strategies.auto import AutoEDA
from deap_cmla.strategies.base import Strategy

MAX_UNSCREENED_FEATURES = 100
MAX_PREFIX_COUNT = 20
POOL_FACTOR = 2  # the pool's size over the size of the best prefix
MIN_GAIN = 2  # in standard errors: less than this over the best prefix is taken for overfitting


@dataclass(frozen=True)
class SubsetSearch:
    """Passes up to `max_evals` subsets of `min_size` to `max_size` features to `scorer`."""

    scorer: SubsetScorer
    strategy: Callable[..., Strategy]
    min_size: int
    max_size: int
    max_evals: int
    pareto: bool
    seed: int

    def run(self) -> tuple[float, Array] | None:
        """The score and the columns of the selected subset, or None if every subset failed."""
        validation = self.scorer.validation
        features = np.arange(validation.X.shape[1])
        if self._score_exhaustively(features):
            return self.scorer.find_best()
        starts = [features] if self.max_size == len(features) else []
        self.scorer.score_subsets(starts)
        is_supervised = is_classifier(validation.estimator) or is_regressor(validation.estimator)
        if is_supervised and validation.y is not None:
            is_wide = len(features) > max(MAX_UNSCREENED_FEATURES, self.max_evals // 2)
            if is_wide and self._remaining_count > 1:
                return self._search_screened()
            ranking = self._rank_features(validation.X, validation.y)
            starts += [ranking[:size] for size in self._list_sizes(self._remaining_count // 8)]
        self._search_pool(features, starts)
        return self.scorer.find_best()

    def _search_screened(self) -> tuple[float, Array] | None:
        """Find the best prefix of the univariate ranking, and then search around it."""
        validation = self.scorer.validation
        sizes = self._list_sizes(self._remaining_count // 2)
        size, standard_error = self._select_prefix_size(sizes)
        ranking = self._rank_features(validation.X, validation.y)
        (prefix_score,) = self.scorer.score_subsets([ranking[:size]])
        baseline = self.scorer.find_best()
        pool_size = POOL_FACTOR * size
        starts = [ranking[:other] for other in sizes if other <= pool_size]
        pool = np.sort(ranking[:pool_size])
        if not self._score_exhaustively(pool):
            self._search_pool(pool, starts[: self._remaining_count])
        # The pool was chosen on all rows, so noise in it also scores well on the test folds.
        best = self.scorer.find_best()
        is_insignificant = best is None or best[0] <= prefix_score + MIN_GAIN * standard_error
        return baseline if is_insignificant else best

    def _score_exhaustively(self, pool: Array) -> bool:
        """Score every allowed subset of `pool`, or return False if that exceeds the budget."""
        sizes = range(self.min_size, min(self.max_size, len(pool)) + 1)
        totals = itertools.accumulate(math.comb(len(pool), size) for size in sizes)
        if any(total > self._remaining_count for total in totals):
            return False
        subsets = (subset for size in sizes for subset in itertools.combinations(pool, size))
        self.scorer.score_subsets(map(np.array, subsets))
        return True

    @property
    def _remaining_count(self) -> int:
        return self.max_evals - self.scorer.evaluation_count

    def _rank_features(self, X: Any, y: Any) -> Array:
        return rank_features(X, y, is_classifier(self.scorer.validation.estimator))

    def _list_sizes(self, max_count: int) -> list[int]:
        """Up to `max_count` geometrically spaced subset sizes, ascending."""
        sizes = np.geomspace(self.max_size, self.min_size, min(max_count, MAX_PREFIX_COUNT))
        return sorted(set(map(round, sizes.tolist())))

    def _select_prefix_size(self, sizes: list[int]) -> tuple[int, float]:
        """The best of `sizes`, and the standard error of its score.

        Each fold ranks the features on its own training rows. A ranking from all rows would leak
        the test rows, and favour large subsets of noise.
        """
        validation = self.scorer.validation
        training_sets = (validation.take_rows(validation.X, train) for train, _ in validation.folds)
        rankings = list(itertools.starmap(self._rank_features, training_sets))
        scores = self.scorer.score_by_fold([r[:size] for r in rankings] for size in sizes)
        is_finite = np.isfinite(scores).all(axis=1)
        if not is_finite.any():
            return sizes[-1], 0.0
        scores = scores[is_finite]
        # Neighbouring sizes have similar scores, so smoothing them reduces the noise.
        smoothed = convolve1d(scores, [0.25, 0.5, 0.25], axis=0, mode="nearest")
        best = int(smoothed.mean(axis=1).argmax())
        variance = scores[max(best - 1, 0) : best + 2].var(axis=1).mean()
        standard_error = math.sqrt(variance / max(len(rankings) - 1, 1))
        return np.array(sizes)[is_finite].item(best), standard_error

    def _search_pool(self, pool: Array, starts: list[Array]) -> None:
        """Search the subsets of the sorted `pool`. The subsets `starts` are scored first."""
        self.scorer.score_subsets(starts)
        if not self._remaining_count:
            return
        # A Subset needs fewer evaluations than bits with a repair, but not every strategy takes it.
        uses_subset = getattr(self.strategy, "func", self.strategy) is AutoEDA
        space: Subset | int = len(pool)
        warm_start = list(np.unique([np.isin(pool, start) for start in starts], axis=0).astype(int))
        if uses_subset:
            max_size = min(self.max_size, len(pool))
            space = Subset(len(pool), min_size=self.min_size, max_size=max_size)
            warm_start = list(map(np.flatnonzero, warm_start))

        def compute_objectives(candidates: Array) -> Floats:
            subsets = [pool[x] if uses_subset else pool[x > 0] for x in candidates]
            return np.column_stack([self.scorer.score_subsets(subsets), [-len(s) for s in subsets]])

        result = maximize(
            compute_objectives,
            self.strategy(space, seed=self.seed),
            max_evals=self._remaining_count + len(warm_start),  # those are in the scorer's cache
            pareto=self.pareto,
            vectorized=True,
            cache=True,
            repair=None if uses_subset else partial(self._repair, np.random.default_rng(self.seed)),
            warm_start=warm_start,
            workers=1,
            progress=False,
        )
        if result.reason == "interrupted":
            raise KeyboardInterrupt  # or a grid search would continue with an unfinished selection

    def _repair(self, rng: np.random.Generator, mask: Array) -> Array:
        """`mask` with an allowed size, by adding or removing features at random."""
        size, mask = int(mask.sum()), mask.copy()
        if excess := size - min(max(size, self.min_size), self.max_size):
            mask[rng.choice(np.flatnonzero(mask == (excess > 0)), abs(excess), replace=False)] ^= 1
        return mask
