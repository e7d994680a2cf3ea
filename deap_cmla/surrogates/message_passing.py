"""The sparse fit of a `WalshModel` to uniform samples.

The fit is approximate message passing (Donoho, Maleki and Montanari 2009) with a prior that is
learnt on the way (Vila and Schniter 2013). It needs far fewer samples than there are effects when
most are zero or alike, and a step costs two matrix products.
"""

from operator import itemgetter

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.surrogates.walsh import ROUNDING_ERROR, WalshModel, create_contrasts
from deap_cmla.surrogates.warping import create_log_warpings

_MAX_STEPS = 100
_MAX_STALL_STEPS = 8
_MAX_LEAST_SQUARES_BITS = 2000
#: Least squares applies once the samples exceed the single effects by more than this.
SURPLUS_COUNT = 4


class _Prior:
    """A spike at zero and two Gaussians.

    Each of the `families` has its own odds of no effect. They shrink towards the overall odds, as
    if the family had `pseudo_count` more members.
    """

    def __init__(
        self, families: Array, share: float, variance: float, pseudo_count: float = 0.0
    ) -> None:
        self.pseudo_count = pseudo_count
        size = np.sqrt(variance / (share * len(families)))
        self.families, self.sizes = families, np.bincount(families)
        self.odds = np.zeros(len(families), dtype=np.float32)
        self.weights = np.array([[1 - share], [share / 2], [share / 2]], dtype=np.float32)
        self.means = np.array([[0], [-size], [size]], dtype=np.float32)
        self.variances = np.array([[0], [0.05], [0.05]], dtype=np.float32) * np.float32(size**2)

    def denoise(self, observed: Array, noise: float) -> tuple[Array, float]:
        """The posterior means of effects `observed` with Gaussian noise, and their total variance.

        The prior takes one step of expectation maximisation.
        """
        total_variances = self.variances + noise
        offsets = observed - self.means
        shares = np.log(self.weights / np.sqrt(total_variances)) - offsets * offsets / (
            2 * total_variances
        )
        shares[0] -= self.odds
        shares = np.exp(np.maximum(shares - shares.max(axis=0), -40))
        shares /= shares.sum(axis=0)
        shrink = self.variances / total_variances
        moves = shrink * offsets
        estimates = self.means + moves
        mean = (shares * estimates).sum(axis=0)
        counts = shares.sum(axis=1, keepdims=True) + 1e-6
        estimates -= mean
        variance = np.vdot(shares, estimates * estimates) + np.vdot(counts, shrink * noise)

        overall = np.clip(1 - counts.item(0) / len(observed), 1e-4, 1 - 1e-4)
        present = np.bincount(self.families, 1 - shares[0]) + self.pseudo_count * overall
        present = (present / (self.sizes + self.pseudo_count)).clip(1e-5, 1 - 1e-5)
        odds = np.log(present / (1 - present) * (1 - overall) / overall)
        self.odds = odds.astype(np.float32)[self.families]

        shares *= moves
        drift = shares.sum(axis=1, keepdims=True) / counts
        scatter = (shares * moves).sum(axis=1, keepdims=True) / counts - drift**2
        self.weights = counts / len(observed)
        self.means = self.means + drift
        self.variances = np.maximum(scatter, 0) + shrink * noise
        return mean, float(variance)


class _PairEffects:
    """The pair effects during a fit: `sparse` above the diagonal, plus `common` for every pair.

    A penalty on imbalance has a large common effect, which would otherwise hide the others.
    """

    def __init__(self, codes: Array, partners: Array, target: Array) -> None:
        """`codes` and `partners` have the shape (sample, contrast, variable)."""
        count, _, size = codes.shape
        self.codes, self.partners = codes, partners
        self.sparse = np.zeros((size, size), dtype=np.float32)
        is_upper = np.triu(np.ones((size, size), dtype=bool), 1)
        self.upper = upper = np.flatnonzero(is_upper)
        self.sums = self._predict_sparse(is_upper.astype(np.float32))
        self.sums -= self.sums.mean()
        self.common = 0.0
        variance = max(self.remove_common(target).var().item(), ROUNDING_ERROR)
        # Pairs at one distance are a family, as on a lattice they are all present or all absent.
        share = min(0.5, 0.15 * count / len(upper))
        # A lattice is solved with few samples, so more samples mean that families matter less.
        self.prior = _Prior(upper % size - upper // size, share, variance / 2, 3 * count / size)

    def _predict_sparse(self, sparse: Array) -> Array:
        fields = self.codes.reshape(-1, len(sparse)) @ sparse
        return np.vecdot(*(x.reshape(len(self.codes), -1) for x in (fields, self.partners)))

    def remove_common(self, residual: Array) -> Array:
        """Move the part of `residual` that all pairs explain alike into `common`."""
        change = float(self.sums @ residual / (self.sums @ self.sums + ROUNDING_ERROR))
        self.common += change
        return residual - change * self.sums

    def update_effects(self, residual: Array, noise: float) -> tuple[Array, float]:
        """One step. Returns the prediction for each sample, and the total variance of effects."""
        size, upper = len(self.sparse), self.upper
        weighted = (self.codes * residual[:, None, None]).reshape(-1, size)
        correlations = weighted.T @ self.partners.reshape(-1, size)
        observed = self.sparse.take(upper) + correlations.take(upper) / len(residual)
        self.sparse.flat[upper], variance = self.prior.denoise(observed, noise)
        return self._predict_sparse(self.sparse) + self.common * self.sums, variance

    def to_matrix(self) -> Array:
        upper = np.triu(self.sparse + self.common, 1)
        return upper + upper.T


def fit_model(
    rows: Array, scores: Floats, interaction: Array, *, has_pairs: bool, is_warped: bool = False
) -> WalshModel:
    """The effects behind `scores`, which must not all be equal, of uniformly drawn value indices.

    The rows and columns of `interaction` have mean 0, and its entries have variance 1. With
    `is_warped`, each step also takes the most likely increasing transform of the scores.
    """
    (count, size), contrasts = rows.shape, create_contrasts(len(interaction))
    codes = np.ascontiguousarray(contrasts[rows].mT)
    features = codes.reshape(count, -1)
    warpings, log_jacobians = create_log_warpings(scores)
    warpings = warpings.astype(np.float32)
    residual = target = warpings[log_jacobians.argmax() if is_warped else len(warpings) // 2]
    pairs = None
    if has_pairs:
        partners = (interaction @ contrasts / len(interaction))[rows].mT
        pairs = _PairEffects(codes, np.ascontiguousarray(partners), target)
        residual = target - pairs.common * pairs.sums
    total_variance = max(residual.var().item(), ROUNDING_ERROR)
    singles = np.zeros(features.shape[1], dtype=np.float32)
    prior = _Prior(np.zeros(len(singles), dtype=np.intp), 0.8, total_variance / (1 + has_pairs))

    best_error, best_singles, best_pairs, best_target, stall_count = (
        np.inf,
        singles,
        None,
        target,
        0,
    )
    for _ in range(_MAX_STEPS):
        # With its memory term, the residual is distributed as the error on unseen samples.
        error = float(residual @ residual) / count
        stall_count = 0 if error < 0.99 * best_error else stall_count + 1
        if error < best_error:
            best_error, best_singles, best_target = error, singles, target
            best_pairs = pairs.to_matrix() if pairs else None
        if error < ROUNDING_ERROR or stall_count > _MAX_STALL_STEPS or error > 100:
            break
        singles, variance = prior.denoise(singles + residual @ features / count, error / count)
        prediction = features @ singles
        if pairs:
            pair_prediction, pair_variance = pairs.update_effects(residual, error / count)
            prediction, variance = prediction + pair_prediction, variance + pair_variance
        update = target - prediction + residual * (variance / error)
        residual = update - update.mean()
        if is_warped:
            residuals = warpings - (target - residual)
            log_errors = np.log(np.vecdot(residuals, residuals) + ROUNDING_ERROR)
            index = (log_jacobians - count / 2 * log_errors).argmax()
            target, residual = warpings[index], residuals[index]
        if pairs:
            residual = pairs.remove_common(residual)

    can_solve = len(singles) + SURPLUS_COUNT < count and len(singles) <= _MAX_LEAST_SQUARES_BITS
    if can_solve and not pairs and best_error > ROUNDING_ERROR:
        solution = _fit_least_squares(features, best_target)
        best_singles, best_error = min((best_singles, best_error), solution, key=itemgetter(1))
    tables = (contrasts @ best_singles.reshape(-1, size)).T
    error = best_error / total_variance if best_error > ROUNDING_ERROR else 0.0
    return WalshModel(tables, best_pairs, interaction, error)


def _fit_least_squares(features: Array, target: Array) -> tuple[Array, float]:
    """The effects and the error: exact where all effects differ, which message passing is not."""
    count, size = features.shape
    features = features - features.mean(axis=0)
    gram = (features.T @ features).astype(float) + 1e-6 * np.eye(size)
    singles = np.linalg.solve(gram, target @ features).astype(np.float32)
    residual = target - features @ singles
    # Generalised cross-validation.
    return singles, float(residual @ residual) * count / (count - size - 1) ** 2
