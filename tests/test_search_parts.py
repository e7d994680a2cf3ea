"""The models, the moves and the scores of the discrete search, against brute force."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deap_cmla import Choice, Space
from deap_cmla.emitters.discrete.neighbors import sample_neighbors
from deap_cmla.emitters.discrete.scalar_fitness import compute_scores
from deap_cmla.ranking import compute_scalar_fitness
from deap_cmla.surrogates import hamming_process, walsh
from deap_cmla.surrogates.acquisition import select_by_upper_bounds
from deap_cmla.surrogates.hamming_kernel import HammingKernels
from deap_cmla.surrogates.message_passing import fit_model
from deap_cmla.surrogates.one_hot import OneHotEncoding
from deap_cmla.surrogates.warping import fit_warping

quick = settings(max_examples=25, derandomize=True, deadline=None)
seeds = st.integers(0, 10**6)


def fit_singles(bits, scores, **options):
    return fit_model(bits, scores, walsh.BIT_INTERACTION, has_pairs=False, **options)


def evaluate_model(rows, singles, pairs, interaction):
    pair_terms = pairs * interaction[rows[:, :, None], rows[:, None, :]]
    return singles[np.arange(len(singles)), rows].sum(axis=1) + pair_terms.sum(axis=(1, 2)) / 2


@quick
@given(seeds, st.sampled_from([(10, 2), (7, 3), (7, 4)]), st.sampled_from([0, -5]))
def test_a_quadratic_is_recovered_and_its_optimum_found(seed, shape, common_effect):
    rng, (size, value_count) = np.random.default_rng(seed), shape
    rows = np.array(list(itertools.product(range(value_count), repeat=size)))
    contrasts = walsh.create_contrasts(value_count)
    interaction = contrasts * rng.uniform(0.1, 1, value_count - 1).astype(np.float32) @ contrasts.T
    interaction /= interaction.std()
    sparse = rng.normal(size=(size, size)) * (rng.random((size, size)) < 0.3)
    upper = np.triu(sparse + common_effect, 1)
    expected = evaluate_model(rows, rng.normal(size=shape), upper + upper.T, interaction)
    indices = rng.choice(len(rows), 400, replace=False)
    model = fit_model(rows[indices], expected[indices], interaction, has_pairs=True)
    assert model.error < 1e-4
    predicted = evaluate_model(rows, model.singles, model.pairs, model.interaction)
    assert np.corrcoef(predicted, expected)[0, 1] > 0.9999
    assert model.find_optima(rows[0], rng)[0].tolist() == rows[expected.argmax()].tolist()


@pytest.mark.parametrize("value_count", [2, 3, 7])
def test_contrasts_are_orthonormal_and_centered(value_count):
    basis = np.column_stack([np.ones(value_count), walsh.create_contrasts(value_count)])
    assert basis.T @ basis / value_count == pytest.approx(np.eye(value_count), abs=1e-6)


def test_the_error_says_when_there_is_nothing_to_fit():
    rng = np.random.default_rng(1)
    bits = rng.integers(2, size=(200, 50), dtype=np.uint8)
    assert fit_singles(bits, rng.normal(size=200)).error > 0.8


@quick
@given(seeds)
def test_the_variance_is_split_by_order(seed):
    single, pair, triple, offset = np.random.default_rng(seed).normal(size=4)
    a, b, c, d = 1 - 2 * (np.arange(16) >> np.arange(4)[:, None] & 1)
    scores = offset + single * b + pair * a * d + triple * a * b * c
    squares = np.array([single, pair, triple]) ** 2
    assert walsh.compute_variance_by_order(scores[None])[:, 0] == pytest.approx(
        squares / squares.sum()
    )


@quick
@given(seeds, st.integers(1, 2))
def test_scores_keep_the_order_of_fitness(seed, width):
    rng = np.random.default_rng(seed)
    pool = [np.nan, np.inf, -np.inf, 1e290, -1e290, 1e-290, 0, 0.1, 0.3, -7, 1e6]
    fitness = np.column_stack(
        [
            rng.choice([0, 0, 0, -1e-6, -2, -1e200], 40),
            rng.choice(pool if width == 1 else pool[:5] + pool[6:], 40),
            rng.integers(-99, 99, 40),
        ]
    )[:, : 1 + width]
    scores, ranks = compute_scores(fitness), compute_scalar_fitness(fitness)
    assert np.isfinite(scores[:, None] - scores).all()
    ours, exact = np.sign(scores[:, None] - scores), np.sign(ranks[:, None] - ranks)
    # Rows with one violation share a score whatever their values, and so do rows without a score.
    shared = np.where(np.isnan(fitness[:, 1]), -np.inf, fitness[:, 0])
    tied = (shared[:, None] == shared) & (shared < 0) & (ours == 0)
    assert (ours == exact)[~tied].all()


def test_an_infinite_third_objective_gives_a_finite_score():
    fitness = np.array([[0, 1, np.inf, np.inf], [0, 2, -np.inf, -np.inf]])
    with np.errstate(all="raise"):
        first, second = compute_scores(fitness)
    assert 0 < first < second


@pytest.mark.parametrize("transform", [np.exp, lambda y: -np.exp(-y)], ids=["convex", "concave"])
def test_a_warped_fit_recovers_the_effects(transform):
    rng = np.random.default_rng(1)
    bits, effects = rng.integers(2, size=(120, 40), dtype=np.uint8), rng.normal(size=40)
    scores = transform(bits @ effects / 3)
    model = fit_singles(bits, scores, is_warped=True)
    assert np.corrcoef(model.singles[:, 1], effects)[0, 1] > 0.999
    assert fit_singles(bits, scores).error > 0.1


def test_the_most_likely_warping_undoes_a_transform():
    latent = np.random.default_rng(1).normal(size=128)
    scores = np.exp(latent)
    warped = fit_warping(scores, np.eye(128))
    assert np.array_equal(warped.argsort(), latent.argsort())
    assert np.corrcoef(warped, latent)[0, 1] > 0.96 > np.corrcoef(scores, latent)[0, 1]


def compute_reference_kernel(first, second, variances, value_counts):
    # The histogram leaves out the first value of a variable that has only two.
    histograms = [
        np.bincount(row[(value_counts > 2) | (row > 0)], minlength=4) for row in (first, second)
    ]
    distances = [
        np.mean(first != second),
        np.linalg.norm(histograms[0] - histograms[1]) / len(first),
        2 * np.abs(first.astype(int) - second).sum() / value_counts.sum(),
    ][: 2 + (value_counts.max() > 2)]
    kernels = np.exp(-np.outer(distances, [2, 10])).ravel()
    return 1 + kernels @ variances[1 : 1 + len(kernels)]


def create_space(value_counts):
    return Space([Choice(range(count)) for count in value_counts])


value_count_arrays = st.sampled_from([[2] * 9, [3] * 9, [2, 4, 3, 2, 4, 3, 2, 2, 4]]).map(np.array)


@quick
@given(seeds, value_count_arrays)
def test_the_posterior_follows_the_textbook_equations(seed, value_counts):
    rng, space = np.random.default_rng(seed), create_space(value_counts)
    rows = rng.integers(value_counts, size=(16, 9)).astype(space.dtype)
    kernels = HammingKernels(OneHotEncoding(space))
    process = hamming_process.HammingProcess(space, is_warped=False)
    process.add_samples(rows[:12], rng.normal(size=12))
    process.variances = rng.uniform(0.01, 0.3, 7)
    variances = process.variances.copy()
    posterior = process.fit_posterior(kernels, rows[0])
    # The window has the latest sample first.
    rows[:12] = rows[11::-1].copy()
    prior = np.array(
        [[compute_reference_kernel(a, b, variances, value_counts) for a in rows] for b in rows]
    )
    weights = np.linalg.solve(prior[:12, :12] + variances[0] * np.eye(12), prior[:12, 12:]).T
    expected_covariance = prior[12:, 12:] - weights @ prior[:12, 12:]

    embeddings = kernels.embed_rows(rows[12:])
    mean, variance, whitened = posterior.predict(embeddings)
    assert mean == pytest.approx(weights @ posterior.targets, abs=1e-4)
    assert variance == pytest.approx(expected_covariance.diagonal(), abs=1e-4)
    covariance = posterior.compute_covariance(embeddings, whitened)
    assert covariance == pytest.approx(expected_covariance, abs=1e-4)


@quick
@given(seeds, value_count_arrays)
def test_slopes_are_exact_for_kernels_that_are_linear_in_the_distance(seed, value_counts):
    rng, space = np.random.default_rng(seed), create_space(value_counts)
    rows, weights = rng.integers(value_counts, size=(6, 9)).astype(space.dtype), rng.normal(size=5)
    encoding, center, data = OneHotEncoding(space), rows[0], rows[1:]
    kernels, tables = HammingKernels(encoding), [-np.arange(99.0), None, -0.3 * np.arange(99)]

    def compute_mean(row):
        ordinal_distances = np.abs(data.astype(int) - row).sum(axis=1) * (value_counts.max() > 2)
        return -weights @ ((data != row).sum(axis=1) + 0.3 * ordinal_distances)

    expected = [
        compute_mean(np.where(np.arange(9) == variable, value, center)) - compute_mean(center)
        for variable, value in zip(encoding.variables, encoding.values, strict=True)
    ]
    slopes = kernels.compute_slopes(center, kernels.embed_rows(data), weights, tables)
    assert slopes == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("is_ordered", [False, True])
def test_the_ordinal_kernel_is_used_only_if_the_values_are_ordered(is_ordered):
    rng, space = np.random.default_rng(1), Space(Choice(range(8), size=10))
    rows, kernels = (
        rng.integers(8, size=(100, 10), dtype=np.uint8),
        HammingKernels(OneHotEncoding(space)),
    )
    effects = rng.normal(size=(10, 1)) * np.arange(8) if is_ordered else rng.normal(size=(10, 8))
    process = hamming_process.HammingProcess(space, is_warped=False)
    process.add_samples(rows, effects[np.arange(10), rows].sum(axis=1))
    for _ in range(10):
        process.fit_posterior(kernels, rows[0])
    assert (process.variances[-2:].sum() > 0.5) == is_ordered


def test_the_window_holds_the_latest_and_the_nearest_samples():
    rng, space = np.random.default_rng(1), Space(40)
    rows, encoding = rng.integers(2, size=(400, 40), dtype=np.uint8), OneHotEncoding(space)
    process = hamming_process.HammingProcess(space, is_warped=False)
    process.add_samples(rows, rng.normal(size=400))
    window = process.fit_posterior(HammingKernels(encoding), np.zeros(40, np.uint8)).data[0][:, :40]
    older, latest = np.split(rows, [-hamming_process.RECENT_COUNT])
    nearest = np.sort(older.sum(axis=1))[: hamming_process.WINDOW_SIZE - len(latest)]
    assert window[: len(latest)].tolist() == latest[::-1].tolist()
    assert window[len(latest) :].sum(axis=1).tolist() == nearest.tolist()


@quick
@given(seeds, st.integers(2, 4))
def test_neighbors_are_flips_and_swaps_that_favour_high_gains(seed, value_count):
    rng = np.random.default_rng(seed)
    encoding = OneHotEncoding(Space(Choice(range(value_count), size=12)))
    center = rng.permutation(np.arange(12, dtype=np.uint8) % value_count)
    gains, moves = rng.normal(size=len(encoding)), encoding.find_moves(center)
    rows = sample_neighbors(encoding, center, gains, np.ones(2000, dtype=int), rng)
    flipped, swapped = np.split(rows, 2)
    assert (rows != center).sum(axis=1).tolist() == [1] * 1000 + [2] * 1000
    assert (np.sort(swapped) == np.sort(center)).all()
    columns = (encoding.offsets + flipped)[flipped != center]
    assert np.bincount(columns).argmax() == moves[gains[moves].argmax()]
    assert set(columns) == set(moves)


@quick
@given(seeds)
def test_each_selection_is_conditioned_on_the_earlier_ones(seed):
    rng = np.random.default_rng(seed)
    means, factors, coefficients = rng.normal(size=9), rng.normal(size=(9, 4)), rng.uniform(0, 3, 5)
    prior, expected = factors @ factors.T, []
    for coefficient in coefficients:
        observed = prior[np.ix_(expected, expected)] + 0.1 * np.eye(len(expected))
        posterior = prior - prior[:, expected] @ np.linalg.solve(observed, prior[expected])
        bounds = means + coefficient * np.sqrt(posterior.diagonal())
        bounds[expected] = -np.inf
        expected.append(bounds.argmax())
    expected += [index for index in range(9) if index not in expected]
    assert select_by_upper_bounds(means, prior, 0.1, coefficients).tolist() == expected
