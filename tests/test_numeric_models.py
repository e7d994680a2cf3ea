"""The mathematics of the numeric search's models, against brute force."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag, sqrtm

from deap_cmla import Integer, Real, Space
from deap_cmla.distributions.adaptive_gaussian import AdaptiveGaussian, compute_learning_rates
from deap_cmla.distributions.choices import Choices
from deap_cmla.distributions.unit_cube import UnitCube
from deap_cmla.ranking.incumbent import Incumbent
from deap_cmla.ranking.race import Race
from deap_cmla.surrogates import quadratic
from deap_cmla.surrogates.box_cox import Warpings, compute_warpings
from deap_cmla.surrogates.gaussian_process import GaussianProcess
from deap_cmla.surrogates.kernel import Kernel, KernelParameters, Layout

generators = st.integers(0, 10**6).map(np.random.default_rng)
# Three numbers, and two values of a choice.
OWNERS = np.array([0, 1, 2, 3, 3])
ROOT = np.array([[0.9, 0.3, 0], [0.3, 0.8, -0.4], [0, -0.4, 0.9]])
STD = np.array([0.1, 0.2, 0.05])
METRIC = np.array([[1.2, -0.5, 0.1], [-0.5, 0.7, 0], [0.1, 0, 1]])


def create_gaussian(size, std=0.1):
    return AdaptiveGaussian(np.full(size, 0.5), np.full(size, std), np.full(size, 1e-15))


def compute_covariance(gaussian):
    factor = gaussian.transform(np.eye(len(gaussian.mean))) - gaussian.mean
    return factor.T @ factor


def create_hessian(rng, size, condition):
    axes = np.linalg.qr(rng.standard_normal((size, size)))[0]
    return (axes * np.geomspace(1, condition, size)) @ axes.T


def differentiate(function, point, step=1e-5):
    shifts = step * np.eye(len(point))
    return np.array([function(point + h) - function(point - h) for h in shifts]) / (2 * step)


def test_the_covariance_becomes_the_inverse_hessian():
    rng, gaussian = np.random.default_rng(0), create_gaussian(5)
    hessian = create_hessian(rng, 5, 1e4)
    for _ in range(150):
        points = gaussian.transform(rng.standard_normal((8, 5)))
        losses = np.vecdot((points - 0.3) @ hessian, points - 0.3)
        gaussian.update(points[losses.argsort()])
    values = np.linalg.eigvals(compute_covariance(gaussian) @ hessian).real
    assert values.max() / values.min() < 30
    assert gaussian.mean == pytest.approx(0.3, abs=1e-5)
    normals = rng.standard_normal((3, 5))
    assert gaussian.whiten(gaussian.transform(normals)) == pytest.approx(normals, abs=1e-5)


@pytest.mark.parametrize("size", [10, 150])
def test_random_selection_leaves_the_size_alone(size):
    rng, growths = np.random.default_rng(0), []
    for _ in range(40):
        gaussian = create_gaussian(size, 1e-3)
        gaussian.step_size_path, gaussian.covariance_path = rng.standard_normal((2, size))
        gaussian.path_variance = 1
        for _ in range(10):
            gaussian.update(gaussian.transform(rng.standard_normal((8, size))))
        growths.append(np.log(gaussian.std / 1e-3).mean())
    # The variances are unbiased, so their logarithms sink a little.
    assert -0.2 < np.mean(growths) < 0.05


def test_conditioned_samples_have_the_conditional_mean_and_covariance():
    rng = np.random.default_rng(0)
    gaussian = AdaptiveGaussian(np.full(3, 0.5), np.array([0.1, 0.2, 0.05]), np.zeros(3))
    variances, axes = np.linalg.eigh([[1, 0.8, -0.3], [0.8, 1, 0.1], [-0.3, 0.1, 1]])
    gaussian.root = (axes * np.sqrt(variances)) @ axes.T
    points = gaussian.transform(rng.standard_normal((400_000, 3)))
    conditioned = gaussian.condition(points, np.array([True, False, False]), np.full(3, 0.6))
    expected = points[np.abs(points[:, 0] - 0.6) < 0.005]
    assert conditioned.mean(axis=0) == pytest.approx(expected.mean(axis=0), abs=0.005)
    assert np.cov(conditioned.T) == pytest.approx(np.cov(expected.T), rel=0.1, abs=1e-4)


@given(generators)
def test_a_hessian_update_shortens_the_curved_axes_and_keeps_the_volume(rng):
    gaussian, hessian = create_gaussian(4), create_hessian(rng, 4, 100)
    gaussian.apply_hessian_update(hessian, 0.3)
    change = np.eye(4) + gaussian.pending_update
    axes = np.linalg.eigh(hessian)[1]
    assert (np.diff(np.diag(axes.T @ change @ axes)) < 0).all()
    assert np.linalg.det(change) == pytest.approx(1)


@given(generators, st.lists(st.integers(1, 6), min_size=1, max_size=5))
def test_choices_are_sampled_as_their_table_says(rng, counts):
    choices, weights = Choices(np.array(counts), margin=0.1), rng.dirichlet(np.ones(3))
    rows = rng.integers(counts, size=(3, len(counts)))
    choices.blend(rows, weights, 1)
    indices = choices.transform(np.tile((np.arange(1000)[:, None] + 0.5) / 1000, len(counts)))
    for variable, (count, table) in enumerate(zip(counts, choices.get_tables(), strict=True)):
        frequencies = np.bincount(rows[:, variable], weights, count)
        minimum = min(0.1 / max(count - 1, 1), 0.5 / count)
        assert table == pytest.approx(minimum + (1 - count * minimum) * frequencies)
        assert np.bincount(indices[:, variable], None, count) / 1000 == pytest.approx(
            table, abs=2e-3
        )
        assert choices.get_mode()[variable] == frequencies.argmax()
    present = {(variable, value) for row in rows for variable, value in enumerate(row)}
    assert list(zip(*choices.find_values(rows), strict=True)) == sorted(present)


def create_process(features, warpings, parameters, root=ROOT):
    kernel = Kernel(features, Layout(OWNERS, root, STD), parameters, is_additive=True)
    return GaussianProcess(features, warpings, kernel)


def fit_process(features, values, logs):
    parameters = KernelParameters(4)
    parameters.logs, parameters.metric = logs, METRIC
    return create_process(features, Warpings(values[:, None], np.zeros(1)), parameters)


def compute_kernel(left, right, data, logs):
    """`Kernel` for the features `data`, from its definition."""

    def normalize(matrix):
        offsets = [(rows - data.mean(axis=0)) @ matrix for rows in (left, right, data)]
        radius = np.sqrt((offsets[2] ** 2).sum(axis=1).mean()) + 1e-6
        return offsets[0] / radius, offsets[1] / radius

    scales = 0.6 * np.exp(logs[OWNERS])[:, None] * block_diag(METRIC, np.eye(2))
    p, q = (units @ scales for units in normalize(np.eye(5)))
    u, v = normalize(block_diag(ROOT, np.eye(2)))
    c, d = normalize(np.vstack([ROOT * STD / STD.max(), np.zeros((2, 3))]))
    terms = [
        0.1 * (1 + p @ q.T) ** 2,
        0.3 * (u @ v.T + u**2 @ v.T**2),
        3 * np.outer(np.vecdot(c, c), np.vecdot(d, d)),
        0.4 * (1 / (1 + (2.3 * (u[:, None] - v)[..., :3]) ** 2)).mean(axis=2),
    ]
    radial = 1 / (1 + ((p[:, None] - q) ** 2).sum(axis=2))
    return 1 + radial + np.tensordot(np.exp(logs[5:]), terms, 1)


def compute_data_kernel(features, logs):
    noise = 5e-4 * np.exp(logs[4]) * np.eye(len(features))
    return compute_kernel(features, features, features, logs) + noise


def create_data(rng):
    features = rng.standard_normal((20, 5))
    return features, np.sin(features).sum(axis=1), rng.uniform(-1, 1, 9)


@given(generators)
def test_the_likelihood_gradient_matches_differences(rng):
    features, values, logs = create_data(rng)

    def compute_likelihood(logs):
        kernel = compute_data_kernel(features, logs)
        variance = values @ np.linalg.solve(kernel, values)
        return -(np.linalg.slogdet(kernel)[1] + 20 * np.log(variance)) / 2

    gradient = fit_process(features, values, logs).compute_likelihood_gradient()
    assert gradient == pytest.approx(differentiate(compute_likelihood, logs), abs=1e-4)


@given(generators)
def test_the_derivatives_of_the_mean_match_differences(rng):
    process, point = fit_process(*create_data(rng)), rng.standard_normal(5)

    def compute_gradient(x):
        return differentiate(lambda y: process.predict_means(y[None])[0], x, 1e-3)[:3]

    gradient, hessian = process.compute_derivatives(point)
    assert gradient == pytest.approx(compute_gradient(point), abs=1e-4)
    assert hessian == pytest.approx(differentiate(compute_gradient, point, 1e-3)[:3], abs=1e-3)


@given(generators)
def test_a_batch_is_picked_as_if_earlier_picks_had_been_observed(rng):
    (features, values, logs), pool = create_data(rng), rng.standard_normal((20, 5))
    weights = np.linalg.solve(compute_data_kernel(features, logs), values)
    means, expected = compute_kernel(pool, features, features, logs) @ weights, []
    for _ in range(4):
        known = np.vstack([features, pool[expected]])
        kernel = compute_kernel(known, known, features, logs)
        kernel += 5e-4 * np.exp(logs[4]) * np.eye(len(known))
        cross = compute_kernel(known, pool, features, logs)
        posterior = compute_kernel(pool, pool, features, logs) - cross.T @ np.linalg.solve(
            kernel, cross
        )
        bounds = means + 20 * np.sqrt(posterior.diagonal() * (values @ weights) / 20)
        bounds[expected] = -np.inf
        expected.append(bounds.argmax())
    order = fit_process(features, values, logs).select_batch(pool, np.full(4, 20.0))
    assert (order[:4].tolist(), sorted(order)) == (expected, [*range(20)])


@pytest.mark.parametrize("transform", [np.positive, np.square, np.sqrt, lambda x: np.exp(5 * x)])
def test_an_increasing_transform_of_the_scores_is_undone(transform):
    features = np.random.default_rng(0).standard_normal((60, 5))
    losses = (features**2).sum(axis=1)
    values = -transform(losses)
    warpings = compute_warpings(values.argsort().argsort().astype(float), values)
    process = create_process(features, warpings, KernelParameters(4), np.eye(3))
    min_correlation = 0.999 if transform in (np.positive, np.square) else 0.9
    assert np.corrcoef(process.targets, -losses)[0, 1] > min_correlation


def test_the_variable_that_matters_is_found():
    features, parameters = np.random.default_rng(0).standard_normal((40, 5)), KernelParameters(4)
    for _ in range(10):
        warpings = Warpings(np.sin(2 * features[:, [1]]), np.zeros(1))
        process = create_process(features, warpings, parameters)
        parameters.apply_gradient(process.compute_likelihood_gradient())
    assert parameters.logs[1] > 1 + parameters.logs[[0, 2, 3]].max()


def test_the_metric_stretches_the_direction_that_matters():
    features, parameters = np.random.default_rng(0).standard_normal((40, 5)), KernelParameters(4)
    direction = np.array([1, -1, 1]) / 3**0.5
    warpings = Warpings(np.sin(features[:, :3] @ direction)[:, None], np.zeros(1))
    for _ in range(3):
        process = create_process(features, warpings, parameters)
        parameters.fit_metric(process.compute_data_gradients())
    lengths, axes = np.linalg.eigh(parameters.metric)
    assert abs(axes[:, -1] @ direction) > 0.99
    assert lengths[-1] > 2 * lengths[-2]


def test_the_negative_weights_obey_equations_50_and_51():
    for count in 6, 8, 16, 100:
        raw = np.log((count + 1) / 2) - np.log(np.arange(1, count + 1))
        mu_eff, mu_eff_minus = (w.sum() ** 2 / (w**2).sum() for w in (raw[raw > 0], raw[raw < 0]))
        rates = compute_learning_rates(10, 55, count)
        c_1, weights = rates.weights[0], rates.weights[1:]
        c_mu = weights[weights > 0].sum()
        alpha = min(1 + c_1 / c_mu, 1 + 2 * mu_eff_minus / (mu_eff + 2))
        assert (rates.mu_eff, weights[weights < 0].sum()) == pytest.approx((mu_eff, -alpha * c_mu))


@pytest.mark.parametrize("path_length, expected_h_sigma", [(0.5, 1), (8, 0)])
@pytest.mark.parametrize("size, count", [(3, 8), (6, 8), (10, 24)])
def test_one_update_equals_the_equations_of_cma_es(size, count, path_length, expected_h_sigma):
    """Hansen's equations on the whole covariance, then the update of each variable's own scale.

    c_1, c_mu and c_c are those of Akimoto and Hansen. sigma is part of the covariance.
    """
    rng, n = np.random.default_rng(size), size
    covariance = create_hessian(rng, n, 20) / 1e4
    std, mean = np.sqrt(covariance.diagonal()), rng.uniform(0.4, 0.6, n)
    root = sqrtm(covariance / np.outer(std, std))
    factor = std[:, None] * root
    z = rng.standard_normal((count, n))
    # No sample is long enough to be clipped as an injected one.
    z *= np.sqrt(n) * rng.uniform(0.5, 1.2, (count, 1)) / np.linalg.norm(z, axis=1, keepdims=True)
    y = z @ factor.T
    p_sigma, p_c = np.full(n, float(path_length)), factor @ rng.normal(0, 0.5, n)

    gaussian = AdaptiveGaussian(mean, std, np.zeros(n))
    gaussian.root, gaussian.inverse_root = root, np.linalg.inv(root)
    gaussian.step_size_path, gaussian.covariance_path = p_sigma.copy(), p_c / std
    gaussian.path_variance = 1
    gaussian.update(mean + y)

    raw = np.log((count + 1) / 2) - np.log(np.arange(1, count + 1))  # (49)
    is_parent = raw > 0
    parent_weights = raw[is_parent] / raw[is_parent].sum()
    mu_eff = 1 / (parent_weights**2).sum()
    c_sigma = (mu_eff + 2) / (n + mu_eff + 5)  # (55)
    d_sigma = 1 + 2 * max(0, np.sqrt((mu_eff - 1) / (n + 1)) - 1) + c_sigma
    _, c_c, rates = compute_learning_rates(n, n * (n + 1) // 2, count)
    c_1, c_mu_w = rates[0], rates[1:]
    expected_norm = np.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2))

    y_w = parent_weights @ y[is_parent]  # (41)
    z_w = np.linalg.solve(factor, y_w)
    p_sigma = (1 - c_sigma) * p_sigma + np.sqrt(c_sigma * (2 - c_sigma) * mu_eff) * z_w  # (43)
    # (44), with the exponent at most 1 as in pycma's purecma.
    sigma = np.exp(min(c_sigma / d_sigma * (np.linalg.norm(p_sigma) / expected_norm - 1), 1))
    h_sigma = np.linalg.norm(p_sigma) < (1.4 + 2 / (n + 1)) * expected_norm
    p_c = (1 - c_c) * p_c + h_sigma * np.sqrt(c_c * (2 - c_c) * mu_eff) * y_w  # (45)
    rescaling = np.where(is_parent, 1, n / (z**2).sum(axis=1))  # (46)
    delta = (1 - h_sigma) * c_c * (2 - c_c)
    covariance *= 1 + c_1 * delta - c_1 - c_mu_w.sum()  # (47)
    covariance += c_1 * np.outer(p_c, p_c) + (y.T * c_mu_w * rescaling) @ y

    rates = compute_learning_rates(n, n, count).weights
    growth = rates[0] * (np.linalg.solve(factor, p_c) ** 2 - 1 + delta)
    growth += rates[1:] @ (rescaling[:, None] * z**2 - 1)
    scales = sigma * np.exp(growth / 2)

    assert h_sigma == expected_h_sigma
    assert gaussian.mean == pytest.approx(mean + y_w)  # (42)
    assert gaussian.step_size_path == pytest.approx(p_sigma)
    assert gaussian.covariance_path * np.sqrt(covariance.diagonal()) == pytest.approx(p_c)
    assert compute_covariance(gaussian) == pytest.approx(covariance * np.outer(scales, scales))


@pytest.mark.parametrize("step, is_stalled", [(0.3, False), (1.2, True)])
def test_h_sigma_stalls_the_covariance_path_after_a_long_step(step, is_stalled):
    gaussian = create_gaussian(10)
    gaussian.update(gaussian.transform(np.full((8, 10), step)))
    assert gaussian.covariance_path.any() != is_stalled


def test_an_inactive_variable_keeps_its_distribution():
    rng, gaussian, choices = (
        np.random.default_rng(0),
        create_gaussian(3),
        Choices(np.array([2, 2]), 0),
    )
    for _ in range(20):
        points = gaussian.transform(rng.standard_normal((8, 3)))
        points[:, 1] = np.nan
        gaussian.update(points[np.nansum((points - 0.4) ** 2, axis=1).argsort()])
        choices.blend(np.array([[1, -1]]), np.ones(1), 0.5)
    assert (gaussian.mean[1], gaussian.std[1]) == pytest.approx((0.5, 0.1))
    assert gaussian.std[[0, 2]].max() < 0.03
    assert np.concatenate(choices.get_tables()) == pytest.approx([0, 1, 0.5, 0.5], abs=1e-5)


@given(generators, st.sampled_from(["full", "diagonal", "spherical"]))
def test_a_quadratic_is_recovered_and_noise_is_refused(rng, form):
    hessian = np.diag([1.0, 2, 3] if form == "diagonal" else [2.0] * 3)
    if form == "full":
        hessian = create_hessian(rng, 3, 10)
    steps, on = rng.standard_normal((60, 3)), rng.random((60, 2)) < 0.5
    losses = 3 + steps.sum(axis=1) + np.vecdot(steps @ hessian, steps) / 2 + on @ [0.5, -1]
    model = quadratic.fit_model(steps, on, losses, form)
    assert model.hessian == pytest.approx(hessian, abs=1e-6)
    assert [*model.slope, *model.effects] == pytest.approx([1, 1, 1, 0.5, -1], abs=1e-6)
    assert quadratic.fit_model(steps, on, rng.random(60), form) is None


def find_minimum(variables, hessian, optimum):
    size = len(optimum)
    cube, gaussian = UnitCube(Space(variables), np.arange(size)), create_gaussian(size, 1.0)
    model = quadratic.Quadratic(hessian @ (gaussian.mean - optimum), hessian, np.zeros(0))
    return quadratic.minimize_model(model, gaussian.mean, gaussian, cube)


def test_the_minimum_mostly_has_the_best_integers_and_always_their_best_reals():
    hits = 0
    for rng in map(np.random.default_rng, range(40)):
        hessian, optimum = create_hessian(rng, 4, 100), rng.uniform(0.4, 0.6, 4)
        errors = np.array([*itertools.product(np.arange(0.5, 20) / 20, repeat=2)]) - optimum[:2]
        coefficients = -np.linalg.solve(hessian[2:, 2:], hessian[2:, :2])
        errors = np.hstack([errors, errors @ coefficients.T])
        found = find_minimum([Integer(1, 20, size=2), Real(0, 1, size=2)], hessian, optimum)
        (index,) = np.isclose(errors + optimum, found).all(axis=1).nonzero()[0]
        hits += index == np.vecdot(errors @ hessian, errors).argmin()
    assert hits >= 37


@given(generators)
def test_the_others_make_up_for_a_variable_at_its_bound(rng):
    hessian, optimum = create_hessian(rng, 3, 5), np.array([1.1, 0.5, 0.5])
    found = find_minimum(Real(0, 1, size=3), hessian, optimum)
    assert found[0] == 1
    assert (hessian @ (found - optimum))[1:] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("dtype, deficit, expected", [(float, 1, 9), (float, 5, 1), (int, 1, 1)])
def test_the_mode_over_reals_leads_a_race_unless_it_is_significantly_worse(
    dtype, deficit, expected
):
    race = Race(np.zeros((0, 1), dtype), None)
    for mode in [1] * 5 + [9]:
        race.challenger, race.repeat_budget = Incumbent([0, 0], np.array([1], dtype)), 8
        rows = race.plan_round(np.array([[mode]], dtype))
        values = np.resize([1, -1], len(rows)) - deficit * (rows[:, 0] == 9)
        race.record_round(rows, np.column_stack([np.zeros(len(rows)), values]))
    assert race.get_incumbent().row == [expected]


def test_one_outlier_does_not_displace_the_mode():
    race = Race(np.zeros((0, 1)), Incumbent([0, 0], np.array([1.0])))
    race.noise_std = 1.0
    rows = race.plan_round(np.array([[9.0]]))
    values = np.resize([1.0, -1.0], len(rows))
    values[(rows[:, 0] == 1).argmax()] = 200
    race.record_round(rows, np.column_stack([np.zeros(len(rows)), values]))
    assert race.get_incumbent().row == [9]


def test_left_out_predictions_equal_fits_to_the_other_rows():
    rng = np.random.default_rng(0)
    features, values = rng.standard_normal((12, len(OWNERS))), rng.standard_normal(12)
    process = fit_process(features, values, KernelParameters(4).logs)
    data = process.kernel.embed(features)
    matrix = process.kernel.compute_matrix(data, data) + process.kernel.noise * np.eye(12)
    expected = [
        matrix[index, is_other] @ np.linalg.solve(matrix[is_other][:, is_other], values[is_other])
        for index, is_other in enumerate(~np.eye(12, dtype=bool))
    ]
    assert process.predict_left_out() == pytest.approx(expected, abs=1e-4)
