"""How much each variable of a space affects the rank of a trial.

An adaptive search correlates every variable with the score, since all of them converge while the
score improves. So the variables are not rated one at a time: a Gaussian process with one weight
per variable (automatic relevance determination) is fitted to all of them, and a variable's
importance is its total effect (Sobol') on that model's prediction.
"""

from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.space import Space

_MAX_ROWS = 10_000
_MAX_CELLS = 20_000_000  # rows times genes
_MAX_FACTORS = 500
_MAX_FEATURES = 1_000
_MAX_LEVELS = 16  # one-hot features of one choice
_BATCH_SIZE = 200
_PREDICTION_ROWS = 600
_STEP_COUNT = 80
_LEARNING_RATE = 0.2
_MAX_FORWARD_CANDIDATES = 50
_MAX_FORWARD_STEPS = 6
_FORWARD_WEIGHT = 1.5
_FORWARD_NOISE = 0.2
_SPARSITY = 0.5  # the rate of the exponential prior on the square root of each weight
_MIN_NOISE = 1e-2


@dataclass
class _Factor:
    """The features of one variable or vector element, as observed and as drawn at random."""

    observed: Floats
    resampled: Floats


def compute_importances(space: Space, genes: Array, scores: Floats) -> dict[str, float]:
    """Each variable's share of the effect on `scores`, most important first.

    `scores` has one number per row of `genes`, and only its order counts. The shares sum to 1,
    or are all 0 if the rows show no effect. A permutation or subset has one share, and a vector
    has one per element. The same rows always give the same shares.
    """
    rng = np.random.default_rng(0)
    columns_by_name = locate_table_columns(space)
    slices = list(columns_by_name.values())
    effects = np.zeros(len(slices))
    row_count = min(len(genes), _MAX_ROWS, max(_MAX_CELLS // space.size, 2))
    rows = rng.choice(len(genes), row_count, replace=False)
    genes, scores = genes[rows], scores[rows]
    if row_count and scores.min() < scores.max():
        targets = _compute_quantiles(scores)
        targets = (targets - targets.mean()) / targets.std()
        is_active = space.compute_active_mask(genes)
        genes = _impute_inactive(space, genes, is_active, rng)
        starts = [columns.start for columns in slices]
        relevances = np.maximum.reduceat(_screen_genes(space, genes, targets), starts)
        indices = np.argsort(-relevances, kind="stable")[:_MAX_FACTORS]
        indices = np.sort(indices[relevances[indices] >= 0])
        level_count = int(np.clip(_MAX_FEATURES // max(len(indices), 1), 2, _MAX_LEVELS))
        factors = [_encode(space, slices[index], genes, level_count, rng) for index in indices]
        for index, factor in zip(indices, factors, strict=True):
            is_inactive = ~is_active[:, starts[index]]
            factor.resampled[is_inactive] = factor.observed[is_inactive]
        if factors:
            effects[indices] = _compute_total_effects(factors, targets, rng)
    names, shares = list(columns_by_name), effects / (effects.sum() or 1)
    return {names[index]: float(shares[index]) for index in np.argsort(-shares, kind="stable")}


def locate_table_columns(space: Space) -> dict[str, slice]:
    """The genes of each scalar variable, vector element, permutation and subset, by name."""
    slices = {}
    for key, names in space.table_columns.items():
        columns = space.get_columns(key)
        width = (columns.stop - columns.start) // len(names)
        for start, name in zip(range(columns.start, columns.stop, width), names, strict=True):
            slices[name] = slice(start, start + width)
    return slices


def _impute_inactive(
    space: Space, genes: Array, is_active: Array, rng: np.random.Generator
) -> Array:
    """`genes` with random active values for inactive ones, whose default reveals the parent."""
    for key in space.variables if space.has_conditions else ():
        columns = space.get_columns(key)
        is_row_active = is_active[:, columns.start]
        if is_row_active.any():
            donors = rng.choice(np.flatnonzero(is_row_active), np.count_nonzero(~is_row_active))
            genes[~is_row_active, columns] = genes[donors, columns]
    return genes


def _compute_quantiles(values: Array, reference: Array | None = None) -> Floats:
    """The mid-rank of each of `values` among `reference` (or themselves), from 0 to 1."""
    ordered = np.sort(values if reference is None else reference)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2 / len(ordered)


def _screen_genes(space: Space, genes: Array, targets: Floats) -> Floats:
    """How strongly each gene correlates with `targets`, or -1 if it is constant."""
    low, high = genes.min(axis=0), genes.max(axis=0)
    columns, correlations = np.flatnonzero(low < high), np.full(space.size, -1.0)
    for block in np.array_split(columns, len(columns) * len(genes) // 2**20 + 1):
        # The distance from the best row also detects an interior optimum, or one good choice.
        values = (genes[:, block] - low[block]) / (high[block] - low[block])
        distances = np.abs(values - values[targets.argmax()])
        features = np.stack([values, np.where(space.ordered[block], distances, distances > 0)])
        correlations[block] = (np.abs(targets @ features) / features.std(axis=1)).max(axis=0)
    return correlations


def _encode(
    space: Space, columns: slice, genes: Array, level_count: int, rng: np.random.Generator
) -> _Factor:
    """The features of one column of the space's table."""
    block = genes[:, columns]
    if block.shape[1] == 1:
        return _encode_gene(space, columns.start, block[:, 0], level_count, rng)
    features = block.astype(float)
    if space.high[columns.start] > 1:
        # A permutation: each item's position, and whether its successor is the most common one.
        positions = block.argsort(axis=1)
        successors = np.take_along_axis(np.roll(block, -1, axis=1), positions, axis=1)
        modes = [np.bincount(column.astype(np.intp)).argmax() for column in successors.T]
        features = np.hstack([2 * positions / block.shape[1], successors == modes])
    variances = features.var(axis=0)
    features = features[:, np.argsort(-variances, kind="stable")[: 8 * level_count]]
    # Scaled to the variance of one fair bit, so that every factor starts with equal influence.
    features /= 2 * np.sqrt(features.var(axis=0).sum())
    return _Factor(features, rng.permutation(features))


def _encode_gene(
    space: Space, index: int, values: Array, level_count: int, rng: np.random.Generator
) -> _Factor:
    """Quantiles for an ordered gene, and indicators of the most frequent levels for another."""
    levels, counts = np.unique(values, return_counts=True)
    if space.ordered[index] and len(levels) > 2:
        scale = np.log(levels) if space.log[index] else levels
        draws = rng.uniform(scale[0], scale[-1], len(values))
        resampled = np.interp(draws, scale, _compute_quantiles(levels, values))
        return _Factor(2 * _compute_quantiles(values)[:, None], 2 * resampled[:, None])
    frequent = levels[np.argsort(-counts, kind="stable")[: 1 if len(levels) == 2 else level_count]]
    draws = rng.choice(levels, len(values))
    return _Factor(1.0 * (values[:, None] == frequent), 1.0 * (draws[:, None] == frequent))


def _compute_total_effects(
    factors: list[_Factor], targets: Floats, rng: np.random.Generator
) -> Floats:
    """The mean squared change of the prediction when one factor is drawn anew."""
    features = np.hstack([factor.observed for factor in factors])
    owners = np.arange(len(factors)).repeat([factor.observed.shape[1] for factor in factors])
    # The likelihood has local maxima. Equal weights find variables that act only together, and
    # forward selection finds those that a converged but irrelevant variable can stand in for.
    equal_weights = np.full(len(factors), 0.5 / features.var(axis=0).sum())
    fits = [_fit_kernel(features, owners, targets, equal_weights, rng)]
    sparse_weights = _select_forward(factors, targets, fits[0][1])
    fits.append(_fit_kernel(features, owners, targets, sparse_weights + equal_weights / 10, rng))
    _, weights, noise = max(fits, key=itemgetter(0))
    weights = weights[owners]
    # The rows are in random order, so a prefix is a sample.
    scaled = features[:_PREDICTION_ROWS] * np.sqrt(weights)
    distances = _compute_squared_distances(scaled, scaled)
    kernel = np.exp(-distances)
    coefficients = np.linalg.solve(kernel + noise * np.eye(len(kernel)), targets[: len(kernel)])
    predictions = kernel[:_BATCH_SIZE] @ coefficients
    effects, start = np.zeros(len(factors)), 0
    for index, factor in enumerate(factors):
        block = slice(start, start := start + factor.observed.shape[1])
        observed = scaled[:, block]
        resampled = factor.resampled[: len(predictions)] * np.sqrt(weights[block])
        changed = distances[:_BATCH_SIZE] + _compute_squared_distances(resampled, observed)
        changed -= _compute_squared_distances(observed[:_BATCH_SIZE], observed)
        effects[index] = np.mean((np.exp(-changed) @ coefficients - predictions) ** 2)
    return effects


def _select_forward(factors: list[_Factor], targets: Floats, priorities: Floats) -> Floats:
    """Kernel weights that are 0 but for a few factors, each added as the likeliest next one."""
    targets = targets[:_BATCH_SIZE]
    features = {
        index: factors[index].observed[:_BATCH_SIZE]
        for index in np.argsort(-priorities, kind="stable")[:_MAX_FORWARD_CANDIDATES]
    }
    weights, kernel = np.zeros(len(factors)), np.ones((len(targets), len(targets)))
    kernels = {
        index: np.exp(-_FORWARD_WEIGHT * _compute_squared_distances(block, block))
        for index, block in features.items()
    }
    best = -np.inf
    for _ in range(_MAX_FORWARD_STEPS):
        likelihood, index = max(
            (_compute_log_likelihood(kernel * factor, _FORWARD_NOISE, targets), index)
            for index, factor in kernels.items()
        )
        if likelihood <= best:
            break
        best = likelihood
        kernel *= kernels[index]
        weights[index] += _FORWARD_WEIGHT
    return weights


def _compute_log_likelihood(kernel: Floats, noise: float, targets: Floats) -> float:
    """The marginal likelihood at the best amplitude, up to a constant."""
    covariance = kernel + noise * np.eye(len(kernel))
    # The border's row of the Cholesky factor is the solution of L @ row = targets.
    ceiling = targets @ targets / noise + 1
    bordered = np.block([[covariance, targets[:, None]], [targets, ceiling]])
    factor = np.linalg.cholesky(bordered)
    quadratic_form = factor[-1, :-1] @ factor[-1, :-1]
    return -np.log(factor.diagonal()[:-1]).sum() - len(kernel) / 2 * np.log(quadratic_form + 1e-12)


def _fit_kernel(
    features: Floats, owners: Array, targets: Floats, initial: Floats, rng: np.random.Generator
) -> tuple[float, Floats, float]:
    """The log likelihood, weights w and noise of the kernel exp(-sum(w * (x - y)**2)) + noise * I.

    Features with the same entry in `owners` share a weight. Adam maximises the marginal likelihood
    of a new batch of rows at each step, from the weights `initial`. The
    kernel's amplitude is profiled out.
    """
    logs = np.append(np.log(initial), -1.0)
    first_moment, second_moment = np.zeros((2, len(logs)))
    for step in range(1, _STEP_COUNT + 1):
        # The last batch is the same in every fit, so that the likelihoods compare.
        rows = (rng.permutation if step < _STEP_COUNT else np.arange)(len(targets))[:_BATCH_SIZE]
        weights, noise = np.exp(logs[:-1]), np.exp(logs[-1])
        scaled = features[rows] * np.sqrt(weights[owners])
        kernel = np.exp(-_compute_squared_distances(scaled, scaled))
        inverse = np.linalg.inv(kernel + (noise + _MIN_NOISE) * np.eye(len(rows)))
        alpha = inverse @ targets[rows]
        amplitude = alpha @ targets[rows] / len(rows) + 1e-12
        # The derivative of the log likelihood by each entry of the covariance matrix.
        residual = (np.outer(alpha, alpha) / amplitude - inverse) / 2
        product = residual * kernel
        by_feature = ((product @ scaled) * scaled).sum(axis=0) - product.sum(axis=1) @ scaled**2
        gradient = 2 * np.bincount(owners, by_feature) - _SPARSITY * np.sqrt(weights) / 2
        gradient = np.append(gradient, noise * residual.trace())
        first_moment += 0.2 * (gradient - first_moment)
        second_moment += 0.05 * (gradient**2 - second_moment)
        scale = np.sqrt(second_moment / (1 - 0.95**step)) + 1e-8
        logs += _LEARNING_RATE * first_moment / (1 - 0.8**step) / scale
    noise += _MIN_NOISE
    return _compute_log_likelihood(kernel, noise, targets[rows]), weights, noise


def _compute_squared_distances(first: Floats, second: Floats) -> Floats:
    return (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
