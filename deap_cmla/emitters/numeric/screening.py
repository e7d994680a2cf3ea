"""Surrogate assistance: a Gaussian process picks what is evaluated, and ranks what is not."""

import math

import numpy as np

from deap_cmla.emitters.numeric.cma_run import CmaRun
from deap_cmla.emitters.numeric.encoding import Samples, concatenate_samples
from deap_cmla.emitters.numeric.local_model import LocalModel

_POOL_SIZE = 128
# The picks of a batch range from exploitation to exploration. The largest coefficient of their
# standard deviations is this multiple of the logarithm of the trial count.
_UCB_GROWTH = 0.8
_HESSIAN_RATE = 0.11
# An optimum on a constraint is found fastest from both sides of it.
_FEASIBLE_SHARE = 0.3
# The initial phase, in which the model is global and gets more time, lasts this many trials.
INITIAL_TRIAL_COUNT = 100


def screen_samples(run: CmaRun, count: int, trial_count: int) -> Samples:
    """Update `run` if that is due, and return a pool of its samples with the best `count` first.

    `trial_count` is that of all runs together.
    """
    gaussian, rng = run.gaussian, run.encoder.context.rng
    is_initial, is_noisy = trial_count < INITIAL_TRIAL_COUNT, run.encoder.context.is_noisy
    model = LocalModel(
        run.archive,
        gaussian,
        run.choices,
        run.kernel_parameters,
        run.penalty,
        is_additive=is_initial,
    )
    for _ in range(2 * is_initial):
        model.update_parameters(includes_metric=True)
        model.fit_process()
    parts = []
    if (generation := run.pop_generation()) is not None:
        # On a rugged objective the model's derivatives are mostly errors, which would distort
        # the metric and the covariance matrix.
        reliability = model.compute_reliability()
        model.update_parameters(includes_metric=reliability > 0)
        if not reliability:
            run.kernel_parameters.metric = None
        _update_penalty(run, model, len(generation.points))
        if model.has_derivatives:
            gradient, hessian = model.compute_derivatives()
            parts.append(model.compute_newton_step(gradient, hessian, run.encoder))
            if gaussian.is_correlated:
                gaussian.apply_hessian_update(hessian, _HESSIAN_RATE * reliability)
        population = _extend_population(run, model, generation)
        run.update_distribution(population)
        if reliability == 1 and not run.encoder.discrete_count:
            # One more generation, ranked by the model alone. It would fix integers too early.
            samples = run.sample(len(population.points))
            run.update_distribution(samples.take((-model.predict_means(samples)).argsort()))
        if is_initial and not is_noisy:
            # Step-size adaptation alone takes several generations to narrow the first distribution.
            gaussian.scale_std(0.9)
    # Later, neighbours of the best trial would make a run converge early on a rugged objective.
    if is_initial:
        parts.append(_sample_neighbors(run, model.best, _POOL_SIZE // 2))
    pool = run.encoder.snap(concatenate_samples(*parts, run.sample(count + _POOL_SIZE)))
    strata = (np.arange(count) + rng.random()) / count
    coefficients = _UCB_GROWTH * math.log(max(trial_count, len(run.archive))) * strata
    if is_noisy:
        # Distant trials differ by more than the noise does.
        coefficients *= 2
    if count > 1:
        coefficients[0] = 0
    return pool.take(model.select_batch(pool, coefficients))


def _sample_neighbors(run: CmaRun, centre: Samples, count: int) -> Samples:
    """Samples around the one row of `centre`, at a fifth of the run's std up to all of it."""
    rng, mean = run.encoder.context.rng, run.gaussian.mean
    points, indices = run.sample_unbounded(count)
    steps = (points - mean) * 0.2 ** rng.random((count, 1))
    points = np.where(np.isnan(centre.points), points, centre.points + steps)
    is_kept = (rng.random(indices.shape) < 0.7) & (centre.indices >= 0)
    return Samples(run.gaussian.reflect(points), np.where(is_kept, centre.indices, indices))


def _update_penalty(run: CmaRun, model: LocalModel, generation_size: int) -> None:
    feasible_share = (
        np.count_nonzero(run.archive.fitness[-generation_size:, 0] == 0) / generation_size
    )
    factor = math.exp(0.4 * (_FEASIBLE_SHARE - feasible_share))
    run.penalty = min(max(run.penalty * factor, 0.3), model.row_count)


def _extend_population(run: CmaRun, model: LocalModel, generation: Samples) -> Samples:
    """The `generation` and as many poor samples that were not evaluated, best first.

    Screened trials are all promising, so negative weights on them alone would shrink the
    distribution in good directions. They replace the better half of a new sample.
    """
    count = len(generation.points)
    unbounded, indices = run.sample_unbounded(2 * count)
    reflected = run.gaussian.reflect(unbounded)
    samples = concatenate_samples(generation, run.encoder.snap(Samples(reflected, indices)))
    losses = -model.predict_means(samples)
    # The trials keep their true order among themselves, unless the model trades off violations.
    if not model.has_violations:
        losses[:count].sort()
    kept = np.concatenate([np.arange(count), count + losses[count:].argsort()[count:]])
    order = kept[losses[kept].argsort(kind="stable")]
    population = samples.take(order)
    # Negative weights apply before reflection. A reflected sample lies far along the short axes,
    # and would shorten them further in every generation.
    offsets = np.vstack([np.zeros_like(generation.points), unbounded - reflected])
    population.points[count:] += offsets[order[count:]]
    return population
