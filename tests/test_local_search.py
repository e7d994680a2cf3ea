"""AutoEDA on one permutation or one subset."""

import math
import pickle
from collections import Counter

import numpy as np
import pytest

from deap_cmla import AutoEDA, Permutation, Space, Subset, checkpoint, minimize
from deap_cmla.emitters.base import SearchContext
from deap_cmla.emitters.factory import create_emitter

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SIZE = 20
RANKS = np.random.default_rng(1).permutation(SIZE)
# Random costs, but for one assignment that costs nothing.
COSTS = np.random.default_rng(0).random((SIZE, SIZE)) * (RANKS[:, None] != np.arange(SIZE))
ITEM_COSTS = np.random.default_rng(2).permutation(60)
POINTS = np.exp(2j * np.pi * RANKS / SIZE)


def compute_circle_length(x):
    return np.abs(POINTS[x] - POINTS[np.roll(x, 1)]).sum()


def count_inversions(x):
    return np.triu(RANKS[x][:, None] > RANKS[x]).sum()


def compute_assignment_cost(x):
    return COSTS[np.arange(SIZE), x].sum()


def compute_item_cost(x):
    return ITEM_COSTS[x].sum()


#: A variable, an objective and its minimum.
PROBLEMS = {
    "adjacency": (Permutation(SIZE), compute_circle_length, compute_circle_length(RANKS.argsort())),
    "order": (Permutation(SIZE), count_inversions, 0),
    "position": (
        Permutation(SIZE),
        compute_assignment_cost,
        0,
    ),
    "subset": (Subset(60, 8), compute_item_cost, 28),
    "size_range": (Subset(60, min_size=2, max_size=40), lambda x: (ITEM_COSTS[x] - 9.5).sum(), -50),
}
parametrize_kinds = pytest.mark.parametrize("name", ["order", "subset"])


def create_search(variable, seed=0):
    return create_emitter(SearchContext(Space(variable), np.random.default_rng(seed), 8))


def compute_fitness(emitter, objective, rows):
    return np.array([[0.0, -objective(x)] for x in emitter.context.space.decode_rows(rows)])


def run_emitter(emitter, objective, count, worker_count=1, size=8):
    """The rows that were evaluated, with `worker_count` proposals completing in random order."""
    rng, pending, rows = np.random.default_rng(0), [], []
    while len(rows) < count:
        while len(pending) < worker_count and not emitter.context.index.is_exhausted:
            pending.append(emitter.propose(size))
        if not pending:
            break
        proposal = pending.pop(rng.integers(len(pending)))
        fitness = compute_fitness(emitter, objective, proposal.rows)
        emitter.update_model(proposal, proposal.rows, fitness)
        rows.extend(proposal.rows)
    return np.array(rows)


@pytest.mark.parametrize("name", PROBLEMS)
def test_it_finds_the_optimum(name):
    variable, objective, optimum = PROBLEMS[name]
    result = minimize(objective, variable, max_evals=5000, target=optimum + 1e-9, seed=1)
    assert result.value == pytest.approx(optimum)


@pytest.mark.parametrize(
    ("name", "expected"), [("adjacency", "SegmentMoves"), ("position", "Swaps")]
)
def test_most_generations_go_to_the_moves_that_suit_the_objective(name, expected):
    variable, objective, _ = PROBLEMS[name]
    counts = Counter()
    for seed in range(3):
        emitter = create_search(variable, seed)
        for _ in range(40):
            run_emitter(emitter, objective, 8)
            for generation in emitter.generations.values():
                counts[type(emitter.selectors[generation.arm].neighborhood).__name__] += 1
    assert counts[expected] > counts.total() / 2


@parametrize_kinds
@pytest.mark.parametrize(
    "transform",
    [
        lambda v: v * 1e-310,
        lambda v: v * 1e305,
        lambda v: v + 1e12,
        lambda v: math.exp(v),
        lambda v: (v // 10, v % 10),
        lambda v: math.nan if v % 7 == 3 else v,
        lambda v: math.inf if v % 7 == 3 else v,
    ],
    ids=["tiny", "huge", "offset", "exponential", "tuple", "nan", "infinite"],
)
def test_the_form_of_the_scores_does_not_stop_it(name, transform):
    variable, objective, optimum = PROBLEMS[name]
    strategy = AutoEDA(variable, seed=1)
    strategy.configure(direction="minimize")
    best = math.inf
    for _ in range(250):
        trials = strategy.ask_trials()
        values = [float(objective(x)) for x in trials.candidates]
        strategy.tell_trials(trials.trial_ids, list(map(transform, values)))
        if (best := min(best, *values)) <= optimum + 4:
            break
    assert best <= optimum + 4


@pytest.mark.parametrize("variable", [Permutation(9), Subset(30, 5)], ids=repr)
@pytest.mark.parametrize("value", [0.0, math.nan, math.inf, -math.inf])
def test_a_constant_objective_gets_distinct_candidates(variable, value):
    rows = run_emitter(create_search(variable), lambda x: value, 200)
    assert len(np.unique(rows, axis=0)) == 200


@pytest.mark.parametrize(
    "variable",
    [
        *map(Permutation, range(1, 6)),
        Subset(1),
        Subset(4, 0),
        Subset(4, 4),
        Subset(9, 4),
        Subset(7),
        Subset(8, min_size=6),
    ],
    ids=repr,
)
@pytest.mark.parametrize(("worker_count", "size"), [(1, 8), (8, 1), (2, 50)])
def test_a_small_space_is_exhausted_without_repeats(variable, worker_count, size):
    emitter = create_search(variable)
    rows = run_emitter(emitter, lambda x: np.sin(x @ np.arange(len(x))), 1000, worker_count, size)
    assert len(rows) == len(np.unique(rows, axis=0)) == variable.cardinality
    variable.validate_genes("rows", rows)
    assert len(emitter.propose(8).rows) == 8


@parametrize_kinds
@pytest.mark.parametrize(("worker_count", "size"), [(8, 1), (3, 5), (1, 100)])
def test_proposals_may_overlap_and_have_any_size(name, worker_count, size):
    variable, objective, optimum = PROBLEMS[name]
    emitter = create_search(variable)
    rows = run_emitter(emitter, objective, 1200, worker_count, size)
    assert len(np.unique(rows, axis=0)) == len(rows)
    assert compute_fitness(emitter, objective, rows)[:, 1].max() >= -optimum - 4
    assert len(emitter.generations) < 20


@parametrize_kinds
def test_trials_that_never_finish_do_not_stop_it(name):
    variable, objective, optimum = PROBLEMS[name]
    emitter, best = create_search(variable), -math.inf
    for count in range(800):
        proposal = emitter.propose(1)
        # After the first proposal, each generation of eight starts with its origin.
        if not (count < 100 and count % 8 == 1):
            fitness = compute_fitness(emitter, objective, proposal.rows)
            emitter.update_model(proposal, proposal.rows, fitness)
            best = max(best, fitness[0, 1])
    assert best >= -optimum - 4
    assert len(emitter.generations) < 20


@parametrize_kinds
@pytest.mark.parametrize("is_noisy", [False, True])
def test_a_copy_with_pending_trials_continues_exactly(name, is_noisy, tmp_path):
    variable, objective, _ = PROBLEMS[name]

    def run_trials(strategy, count):
        pending = []
        for _ in range(count):
            pending.append(strategy.ask_trials(3))
            if len(pending) > 2:
                trials = pending.pop(1 if len(strategy.history) % 7 else 0)
                strategy.tell_trials(trials.trial_ids, [objective(x) for x in trials.candidates])
        return pending[-1].genes.tolist()

    strategy, template = AutoEDA(variable, seed=1), AutoEDA(variable, seed=1)
    strategy.configure(direction="minimize", noisy=is_noisy)
    template.configure(direction="minimize", noisy=is_noisy)
    run_trials(strategy, 300)
    checkpoint.save(strategy, tmp_path / "run")
    loaded = checkpoint.load(tmp_path / "run", template)
    sequences = []
    for copy in loaded, pickle.loads(pickle.dumps(strategy)), strategy:
        copy.retract()
        sequences.append(run_trials(copy, 60))
    assert sequences[0] == sequences[1] == sequences[2]


@pytest.mark.parametrize(("name", "deviation", "tolerance"), [("order", 5, 12), ("subset", 20, 20)])
def test_it_averages_out_noise(name, deviation, tolerance):
    variable, objective, optimum = PROBLEMS[name]
    rng = np.random.default_rng(0)
    result = minimize(
        lambda x: objective(x) + rng.normal(0, deviation), variable, max_evals=3000, seed=1
    )
    assert objective(result.x) <= optimum + tolerance


def test_it_reaches_the_feasible_region_and_optimises_within_it():
    first_five = RANKS.argsort()[:5]
    constraint = lambda x: np.isin(x[:15], first_five).sum()  # noqa: E731
    result = minimize(
        count_inversions,
        Permutation(SIZE),
        constraints=constraint,
        max_evals=1500,
        target=75,
        seed=1,
    )
    assert (result.feasible, result.value) == (True, 75)


def test_it_continues_from_repaired_candidates():
    worst = int(ITEM_COSTS.argmax())

    def include_worst(x):
        return x if worst in x else [worst, *x[1:]]

    result = minimize(
        compute_item_cost, Subset(60, 8), repair=include_worst, max_evals=2000, target=80, seed=1
    )
    assert result.value == 59 + sum(range(7))


@pytest.mark.parametrize("name", ["adjacency", "order", "position", "subset"])
def test_prior_trials_train_the_models(name):
    variable, objective, _ = PROBLEMS[name]
    totals = np.zeros(2)
    for seed in range(3):
        rows = Space(variable).sample_uniform(np.random.default_rng(seed), 400)
        fitness = compute_fitness(create_search(variable), objective, rows)
        for index, selection in enumerate([[fitness[:, 1].argmax()], slice(None)]):
            emitter = create_search(variable, seed)
            emitter.start_from(rows[selection], fitness[selection])
            new_rows = run_emitter(emitter, objective, 80)
            totals[index] += compute_fitness(emitter, objective, new_rows)[:, 1].max()
    assert totals[1] > totals[0]


@parametrize_kinds
def test_the_marginals_are_centred_on_a_warm_start(name):
    variable, objective, _ = PROBLEMS[name]
    emitter = create_search(variable)
    rows = emitter.context.space.sample_uniform(np.random.default_rng(0), 5)
    fitness = compute_fitness(emitter, objective, rows)
    emitter.start_from(rows, fitness)
    marginals = emitter.get_marginals()
    assert marginals.sum(axis=1) == pytest.approx(1)
    assert np.array_equal(marginals.argmax(axis=1), rows[fitness[:, 1].argmax()])


@pytest.mark.parametrize("variable", [Permutation(10_000), Subset(10_000, 100)], ids=repr)
def test_the_state_is_bounded_at_ten_thousand_items(variable):
    weights, emitter = np.random.default_rng(0).random(10_000), create_search(variable)

    def objective(x):
        return weights[x] @ np.linspace(1, 2, len(x))

    values = compute_fitness(emitter, objective, run_emitter(emitter, objective, 240))[:, 1]
    assert values[-8:].min() > values[:8].max()
    assert len(pickle.dumps(emitter)) < 25e6


def test_moves_that_never_change_the_score_get_a_minority_of_the_evaluations():
    weights = np.random.default_rng(0).exponential(size=(24, 3))

    def compute_imbalance(x):
        return np.square(weights[x].reshape(4, 6, 3).sum(axis=1)).sum()

    rows = run_emitter(create_search(Permutation(24)), compute_imbalance, 600)
    partitions = np.sort(rows.reshape(-1, 4, 6)).reshape(-1, 24)
    assert len(np.unique(partitions, axis=0)) > 300
