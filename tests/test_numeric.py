"""AutoEDA on spaces that hold an integer or a real."""

import math
import pickle
import tracemalloc

import numpy as np
import pytest

from deap_cmla import AutoEDA, Binary, Choice, Integer, Real, Space, checkpoint, minimize
from deap_cmla.emitters.base import SearchContext
from deap_cmla.emitters.numeric import NumericSearch

pytestmark = pytest.mark.filterwarnings("error")
seeds = pytest.mark.parametrize("seed", range(2))

MIXED = Space([Choice(range(4), size=2), Integer(-10, 10, size=2), Real(-5, 5, size=2)])
OPTIMUM = np.array([1, 3, -7, 4, 1.234, -3.21])


def sphere(rows):
    errors = rows - OPTIMUM
    return np.count_nonzero(errors[:, :2], axis=1) + (errors[:, 2:] ** 2).sum(axis=1)


def run_search(strategy, loss, evaluations):
    """The rows of whole generations, without those that only score the best candidate again."""
    blocks, end = [], strategy.evaluations + evaluations
    while strategy.evaluations < end:
        blocks.append(strategy.ask())
        strategy.tell(-loss(blocks[-1]))
    return np.vstack([rows[: len(rows) - len(rows) % 2] for rows in blocks])


def find_min_loss(space, loss, evaluations, seed):
    return loss(run_search(AutoEDA(space, seed=seed), loss, evaluations)).min()


def create_axes(size, condition):
    axes = np.linalg.qr(np.random.default_rng(0).standard_normal((size, size)))[0]
    return axes * np.geomspace(1, condition**0.5, size)


@seeds
def test_a_mixed_sphere_is_solved_from_its_values_and_from_its_ranks(seed):
    assert find_min_loss(MIXED, sphere, 150, seed) < 1e-9
    assert find_min_loss(MIXED, lambda rows: sphere(rows) ** 0.1, 600, seed) < 1e-6**0.1


@seeds
def test_integers_inside_an_ill_conditioned_rotation(seed):
    space, axes = Space([Integer(-10, 10, size=4), Real(-5, 5, size=4)]), create_axes(8, 1e6)
    assert (
        find_min_loss(space, lambda rows: (((rows - 3) @ axes) ** 2).sum(axis=1), 300, seed) < 1e-6
    )


@seeds
def test_a_narrow_valley_that_is_no_quadratic(seed):
    axes = create_axes(6, 1e4)
    assert (
        find_min_loss(Real(-5, 5, size=6), lambda x: np.abs((x - 2) @ axes).sum(axis=1), 2500, seed)
        < 0.01
    )


@seeds
def test_one_integer_in_a_billion_and_a_log_scale(seed):
    def loss(rows):
        return np.abs(rows[:, 0] - 123_456_789) / 1e8 + np.abs(np.log(rows[:, 1] / 3e-7))

    assert (
        find_min_loss(Space([Integer(0, 10**9), Real(1e-9, 1, log=True)]), loss, 1500, seed) < 1e-8
    )


@seeds
def test_a_choice_that_is_best_only_with_its_own_numbers(seed):
    def loss(rows):
        narrow = np.minimum(np.abs(rows[:, 1:] - 0.85).sum(axis=1) * 4, 2 + rows[:, 1:].std(axis=1))
        return np.where(rows[:, 0] == 2, narrow, 0.2 + np.abs(rows[:, 1:] - 0.3).sum(axis=1))

    assert find_min_loss(Space([Choice(range(3)), Real(0, 1, size=2)]), loss, 2000, seed) < 0.01


def test_many_bits_and_many_reals():
    space = Space([Binary(300), Real(-5, 5, size=2)])
    assert find_min_loss(space, lambda rows: np.abs(rows - 1).sum(axis=1), 3000, 1) < 1
    assert (
        find_min_loss(Real(-5, 5, size=400), lambda rows: ((rows - 1) ** 2).mean(axis=1), 5000, 1)
        < 0.1
    )


@seeds
def test_an_optimum_in_a_corner_is_reached(seed):
    assert (
        find_min_loss(Real(0, 1, size=6), lambda rows: np.sqrt(rows.sum(axis=1)), 600, seed) < 1e-3
    )


@pytest.mark.parametrize("loss", [lambda x: np.abs(x - 0.99).sum(axis=1), lambda x: 0 * x[:, 0]])
def test_rows_do_not_accumulate_on_a_bound(loss):
    rows = run_search(AutoEDA(Real(0, 1, size=4), seed=1), loss, 1000)
    assert 0 <= rows.min() <= rows.max() <= 1
    # Only the minima of the models may lie on a bound.
    assert np.isin(rows, [0, 1]).mean() < 0.03


@seeds
def test_an_optimum_near_a_corner_converges(seed):
    def loss(rows):
        return np.abs(rows - 0.99).sum(axis=1)

    assert find_min_loss(Real(0, 1, size=4), loss, 800, seed) < 1e-5


@seeds
def test_an_optimum_on_two_constraints(seed):
    result = minimize(
        lambda x: ((x - 1) ** 2).sum(),
        AutoEDA(Real(-5, 5, size=6), seed=seed),
        constraints=lambda x: [x[:3].sum(), x[3:].sum()],
        max_evals=250,
    )
    assert result.feasible
    assert result.value == pytest.approx(6, abs=0.02)


def test_it_restarts_after_convergence_and_never_repeats():
    rows = run_search(AutoEDA(MIXED, seed=1), sphere, 4000)
    assert len(np.unique(rows, axis=0)) == len(rows)
    assert np.mean(sphere(rows[-1000:]) > 0.1) > 0.2


@pytest.mark.parametrize(
    "variables", [[Integer(0, 9, size=2), Choice(range(4))], [Integer(1, 8), Binary(5)]]
)
def test_a_small_space_is_enumerated_before_anything_repeats(variables):
    space = Space(variables)
    rows = run_search(AutoEDA(space, seed=1), lambda rows: rows.sum(axis=1), 2 * space.cardinality)
    assert len(np.unique(rows[: space.cardinality], axis=0)) == space.cardinality


@pytest.mark.parametrize("batch_size", [1, 3, 8, 50, 4096])
def test_generations_are_multiples_of_the_batch_size(batch_size):
    emitter = NumericSearch(SearchContext(MIXED, np.random.default_rng(1), batch_size))
    sizes = set()
    for _ in range(40):
        rows = (proposal := emitter.propose(batch_size)).rows
        emitter.update_model(proposal, rows, np.zeros((len(rows), 2)))
        sizes.add(len(rows))
    assert all(size % batch_size == 0 for size in sizes)
    assert len(sizes) > 1 or batch_size == 4096


@pytest.mark.parametrize("factor, shift", [(2.0**960, 0), (2.0**-900, 0), (1, 2.0**30)])
def test_scaling_and_shifting_change_nothing(factor, shift):
    def loss(rows):
        return np.rint(sphere(rows) * 2**16) / 2**16

    transformed = run_search(AutoEDA(MIXED, seed=1), lambda rows: factor * loss(rows) + shift, 800)
    assert (transformed == run_search(AutoEDA(MIXED, seed=1), loss, 800)).all()


@pytest.mark.parametrize("bad", [math.nan, math.inf, 1.7e308])
def test_a_region_of_invalid_scores_is_left(bad):
    def loss(rows):
        return np.where((rows[:, 4] < 1) | (rows[:, 0] == 0), bad, sphere(rows))

    assert np.nanmin(loss(run_search(AutoEDA(MIXED, seed=1), loss, 800))) < 1e-6


@pytest.mark.parametrize(
    "variables",
    [
        Integer(3, 3),
        Real(1, math.nextafter(1, 2)),
        [Real(-8e307, 8e307), Real(5e-324, 1e308, log=True), Integer(-(2**52), 2**52)],
        [Real(1e300, math.nextafter(1e300, math.inf), log=True), Real(0, 5e-324), Integer(0, 1)],
        [Choice([0]), Choice(range(5000)), Integer(2, 2), Real(0, 1, size=2)],
    ],
    ids=["one value", "two floats", "vast", "minute", "long and short choices"],
)
def test_extreme_spaces_and_extreme_scores_are_survived(variables):
    space, rng = Space(variables), np.random.default_rng(0)
    extremes = [0, 1, 5e-324, -1.7e308, 1.7e308, math.inf, -math.inf, math.nan]
    for loss in (
        lambda rows: rng.choice(extremes, len(rows)),
        lambda rows: np.array([extremes[hash(tuple(row)) % 5] for row in rows.tolist()]),
        lambda rows: ((rows / np.maximum(space.high, 1) - 0.3) ** 2).sum(axis=1),
    ):
        rows = run_search(AutoEDA(space, seed=1), loss, 500)
        assert ((space.low <= rows) & (rows <= space.high)).all()


def test_a_second_score_counts_after_a_first_generation_of_failures():
    def fail_at_first(x):
        fail_at_first.calls += 1
        if fail_at_first.calls <= 20:
            raise OSError("not up yet")
        return round(abs(x[0] - 0.7), 1), abs(x[1] - 0.2)

    fail_at_first.calls = 0
    result = minimize(
        fail_at_first, AutoEDA(Real(0, 1, size=2), seed=1), on_error="worst", max_evals=600
    )
    assert result.value == pytest.approx((0, 0), abs=1e-4)


def test_repaired_rows_are_learnt_from():
    result = minimize(
        lambda x: np.abs(x - [0.1, 0.2, 0.3, 0.4]).sum(),
        AutoEDA(Real(0, 1, size=4), seed=1),
        repair=lambda x: (x + 1e-9) / (x + 1e-9).sum(),
        max_evals=800,
    )
    assert result.value < 1e-3


@seeds
def test_a_warm_start_leads_into_a_hidden_basin(seed):
    def loss(x):
        return min(np.abs(x - 0.85).sum() - 0.5, 0.1 * np.abs(x - 0.2).sum())

    strategy = AutoEDA(Real(0, 1, size=6), seed=seed)
    warm_start = [np.full(6, 0.2), np.full(6, 0.8)]
    assert minimize(loss, strategy, warm_start=warm_start, max_evals=600).value < -0.49


@seeds
def test_noise_is_detected_and_averaged_out(seed):
    rng, strategy = np.random.default_rng(seed), AutoEDA(MIXED, seed=seed)
    run_search(strategy, lambda rows: sphere(rows) + rng.normal(size=len(rows)), 2500)
    assert strategy.noisy
    assert sphere(MIXED.encode(strategy.best.x)[None]) < 0.3


def test_the_result_under_strong_noise_is_the_latest_mode():
    def compute_loss(seed):
        rng = np.random.default_rng(seed)
        result = minimize(
            lambda rows: ((rows - 2) ** 2).sum(axis=1) + rng.normal(0, 10, len(rows)),
            strategy := AutoEDA(Real(-5, 5, size=10), seed=seed),
            vectorized=True,
            max_evals=10_000,
        )
        assert result.samples >= 20
        distance = np.linalg.norm(result.x - [normal.mean for normal in strategy.marginals])
        assert distance < 0.6
        return ((result.x - 2) ** 2).sum()

    assert np.median([compute_loss(seed) for seed in range(3)]) < 0.5


def test_frequent_checkpoints_change_nothing(tmp_path):
    def loss(rows):
        return sphere(rows) + np.sin(5 * rows[:, 4])

    plain, saved = AutoEDA(MIXED, seed=1), AutoEDA(MIXED, seed=1)
    while plain.evaluations < 800:
        assert (run_search(plain, loss, 20) == run_search(saved, loss, 20)).all()
        checkpoint.save(saved, tmp_path / "run")
        saved = checkpoint.load(tmp_path / "run", AutoEDA(MIXED, seed=1))


def test_the_first_candidate_is_the_centre():
    space = [Real(0, 4), Real(1, 100, log=True), Integer(3, 7)]
    assert AutoEDA(space, seed=1).ask()[0] == pytest.approx([2, 10, 5])


@pytest.mark.parametrize("size", [2, 5, 7, 12])
def test_the_first_generation_spreads_equally_in_the_directions_that_it_spans(size):
    offsets = AutoEDA(Real(-1, 1, size=size), seed=1).ask()[1:]
    singular_values = np.linalg.svd(offsets, compute_uv=False)[:6]
    assert singular_values == pytest.approx(singular_values[0])
    assert offsets.sum(axis=0) == pytest.approx(0, abs=1e-9)


def test_a_model_lowers_the_loss_of_a_rugged_function_within_sixty_evaluations(monkeypatch):
    def loss(rows):
        z = (rows - [1.3, -2.1, 0.7, 2.9, -1.6]) @ create_axes(5, 100)
        return np.sqrt((z**2).sum(axis=1)) + 0.3 * np.sin(3 * z).sum(axis=1) ** 2

    def compute_median_loss():
        return np.median([find_min_loss(Real(-5, 5, size=5), loss, 56, seed) for seed in range(25)])

    modelled_loss = compute_median_loss()
    monkeypatch.setattr("deap_cmla.emitters.numeric.cma_run._MAX_MODELLED_VARIABLES", 0)
    assert modelled_loss < min(3.3, 0.7 * compute_median_loss())


def test_marginals_follow_the_search():
    strategy = AutoEDA(MIXED, seed=1)
    run_search(strategy, lambda rows: sphere(rows) ** 0.5, 72)
    first, second, *numbers = strategy.marginals
    assert (first.argmax(), second.argmax(), first.sum()) == (1, 3, pytest.approx(1))
    assert [number.mean for number in numbers] == pytest.approx(OPTIMUM[2:], abs=0.5)


def run_emitter(emitter, loss, evaluations):
    """The rows of whole proposals, evaluated without a strategy."""
    blocks = []
    while sum(map(len, blocks)) < evaluations:
        proposal = emitter.propose(emitter.context.batch_size)
        emitter.update_model(proposal, proposal.rows, to_fitness(loss(proposal.rows)))
        blocks.append(proposal.rows)
    return np.vstack(blocks)


def to_fitness(losses):
    return np.column_stack([0 * losses, -losses])


def create_emitter(space, batch_size=8, seed=1):
    return NumericSearch(SearchContext(Space(space), np.random.default_rng(seed), batch_size))


def test_the_state_stays_level(monkeypatch):
    monkeypatch.setattr("deap_cmla.emitters.base.INDEX_CAPACITY", 100)
    emitter, sizes = create_emitter(Real(0, 1, size=2), batch_size=256), []
    for _ in range(10):
        run_emitter(emitter, lambda rows: np.abs(rows - 0.3).sum(axis=1), 20_000)
        sizes.append(len(pickle.dumps(emitter)))
    assert max(sizes[5:]) < 2 * max(sizes[:5]) < 1e6


def test_a_hundred_thousand_variables_take_little_memory():
    emitter = create_emitter([Real(0, 1, size=50_000), Integer(0, 9, size=25_000), Binary(25_000)])
    tracemalloc.start()
    run_emitter(emitter, lambda rows: rows.sum(axis=1), 40)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 150e6


@pytest.mark.parametrize("bound", [10, 1e9])
def test_a_warm_start_finds_its_scale_inside_wide_bounds(bound):
    strategy = AutoEDA(Real(-bound, bound, size=10), seed=1)
    result = minimize(
        lambda x: np.linalg.norm(x - 0.25), strategy, warm_start=[np.ones(10)], max_evals=500
    )
    assert result.value < 0.05


def test_many_prior_trials_inform_the_models():
    def loss(rows):
        return np.abs(rows - 0.3).sum(axis=1)

    informed, uninformed = (create_emitter(Real(0, 1, size=4)) for _ in range(2))
    rows = np.random.default_rng(0).random((5000, 4))
    rows = rows[loss(rows) > 0.2]
    informed.start_from(rows, to_fitness(loss(rows)))
    rows = rows[[loss(rows).argmin()]]
    uninformed.start_from(rows, to_fitness(loss(rows)))
    first, second = (
        loss(run_emitter(emitter, loss, 8)).min() for emitter in (informed, uninformed)
    )
    assert first < second / 2


@seeds
def test_coordinate_search_solves_a_separable_multimodal_function(seed):
    def rastrigin(rows):
        return (rows**2 + 10 - 10 * np.cos(2 * np.pi * rows)).sum(axis=1)

    assert find_min_loss(Real(-3.4, 7, size=6), rastrigin, 3000, seed) < 1.5


def test_coordinate_search_gets_most_trials_after_a_success():
    def rastrigin(rows):
        return (rows**2 + 10 - 10 * np.cos(2 * np.pi * rows)).sum(axis=1)

    emitter = create_emitter(Real(-3.4, 7, size=10))
    while emitter.scheduler.may_be_unimodal and emitter.trial_count < 2000:
        run_emitter(emitter, rastrigin, 8)
    rows = run_emitter(emitter, rastrigin, 200)
    assert np.mean(np.count_nonzero(np.diff(rows, axis=0), axis=1) <= 2) > 0.5


def test_the_population_grows_under_strong_noise():
    rng, emitter = np.random.default_rng(0), create_emitter(Real(-5, 5, size=10))
    emitter.context.is_noisy = True
    run_emitter(emitter, lambda x: ((x - 2) ** 2).sum(axis=1) + rng.normal(0, 10, len(x)), 4000)
    rows = emitter.propose(8).rows[-128:]
    assert len(rows) == 128
    # Mirrored pairs have the mean as their midpoint, unless a bound has reflected one of the two.
    midpoints = (rows[1:] + rows[:-1]) / 2
    assert np.isclose(midpoints, emitter.get_modes()).all(axis=1).sum() > 32
    assert ((emitter.get_modes() - 2) ** 2).sum() < 1


@seeds
def test_conditional_variables_are_tuned_without_repeats(seed):
    space = Space(
        {
            "model": Choice(["constant", "tree", "kernel"]),
            "depth": Integer(1, 1000, log=True, active_if={"model": ["tree"]}),
            "kernel": Choice(["linear", "radial"], active_if={"model": ["kernel"]}),
            "width": Real(0, 1, step=0.001, active_if={"kernel": ["radial"]}),
        }
    )

    def loss(rows):
        return np.array(
            [
                abs(x["width"] - 0.8) if "width" in x else 0.5 + 1 / x.get("depth", 1)
                for x in space.decode_rows(rows)
            ]
        )

    rows = run_emitter(
        NumericSearch(SearchContext(space, np.random.default_rng(seed), 8)), loss, 120
    )
    assert (rows == space.canonicalize(rows)).all()
    assert len(np.unique(rows, axis=0)) == len(rows)
    assert loss(rows).min() < 0.002


def test_a_conditional_space_without_numbers():
    space = {"on": Binary(), "extra": Choice(range(4), size=8, active_if={"on": [1]})}
    result = minimize(
        lambda x: 8 - x["extra"].count(2) if x["on"] else 7,
        AutoEDA(space, seed=1),
        max_evals=300,
    )
    assert result.value == 0


@seeds
def test_pending_proposals_complete_in_any_order(seed):
    rng = np.random.default_rng(seed)
    emitter = NumericSearch(SearchContext(MIXED, rng, 8))
    pending, completed = [emitter.propose(8)], []
    while len(completed) < 400:
        pending += [emitter.propose(1) for _ in range(8 - len(pending))]
        proposal = pending.pop(rng.integers(len(pending)))
        losses = sphere(proposal.rows)
        emitter.update_model(proposal, proposal.rows, to_fitness(losses))
        completed.extend(proposal.rows)
    assert len(np.unique(completed, axis=0)) == len(completed)
    assert sphere(np.array(completed)).min() < 1e-6
