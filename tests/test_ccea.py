import itertools
import math
import random
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from deap import algorithms, tools
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from deap_cmla import (
    CCEA,
    Binary,
    Choice,
    Integer,
    Real,
    Space,
    benchmarks,
    egt,
    maximize,
    minimize,
)
from deap_cmla.ranking import ranks
from deap_cmla.selection import best_of
from deap_cmla.strategies import engine
from deap_cmla.strategies.ccea import breeding
from deap_cmla.strategies.ccea.credit import compute_max_credit, compute_mean_credit, select_archive

HIDDEN = benchmarks.Disguised(benchmarks.MaxOnes(), 60, seed=3)
SCHEDULES = ["serial", "parallel"]
COLLABORATIONS = ["best", "best+random", "random", "archive"]
MIXED = Space(
    {"on": Binary(3), "n": Integer(-5, 5), "kind": Choice(["a", "b", "c"]), "r": Real(0, 1)}
)
SELECTION_ALONE = {"crossover_rate": 0, "mutation_rate": 0}
DEAP_OPERATORS = {
    "select": partial(tools.selTournament, tournsize=3),
    "mate": tools.cxTwoPoint,
    "mutate": partial(tools.mutFlipBit, indpb=0.1),
}


def run_generation(strategy, score=HIDDEN.batch):
    """The rows of one generation."""
    blocks, end = [], strategy.generation + 1
    while strategy.generation < end:
        blocks.append(strategy.ask())
        strategy.tell(score(blocks[-1]))
    return np.concatenate(blocks)


def to_row_set(rows):
    return set(map(tuple, rows.tolist()))


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("seed", range(3))
def test_defaults_find_a_hidden_string(schedule, seed):
    strategy = CCEA(60, schedule=schedule, seed=seed)
    assert maximize(HIDDEN, strategy, target=60, max_evals=8000).value == 60


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("collaboration", COLLABORATIONS)
@pytest.mark.parametrize("credit", ["max", "mean"])
def test_every_variant_finds_it(schedule, collaboration, credit):
    strategy = CCEA(60, schedule=schedule, collaboration=collaboration, credit=credit, seed=1)
    assert maximize(HIDDEN, strategy, target=60, max_evals=40_000).value == 60


@pytest.mark.parametrize(
    ("schedule", "bred"), [("serial", [[0], [1], [2], [0]]), ("parallel", [[0, 1, 2]] * 2)]
)
def test_the_schedule_says_which_populations_are_bred(schedule, bred):
    strategy = CCEA(60, groups=3, schedule=schedule, population_size=7, collaborators=4, seed=1)
    for expected in bred:
        before = strategy.populations
        assert len(run_generation(strategy)) == len(expected) * 7 * 4
        changed = [(a != b).any() for a, b in zip(before, strategy.populations, strict=True)]
        assert np.flatnonzero(changed).tolist() == expected


@pytest.mark.parametrize("block_genes", [engine.BLOCK_GENES, 1])
def test_every_member_meets_the_same_teams_of_real_members(block_genes, monkeypatch):
    monkeypatch.setattr(engine, "BLOCK_GENES", block_genes)
    groups = [list(range(start, 60, 3)) for start in (2, 0, 1)]
    strategy = CCEA(60, groups=groups, schedule="parallel", collaboration="random", seed=1)
    populations = strategy.populations
    rows = run_generation(strategy).reshape(3, 20, 5, 60)
    for scored, (group, genes) in itertools.product(range(3), enumerate(groups)):
        part = rows[scored][..., genes]
        if group == scored:
            assert (part == populations[group][:, None]).all()
        else:
            assert (part == part[0]).all()
            assert len(to_row_set(part[0])) > 1
            assert to_row_set(part[0]) <= to_row_set(populations[group])


def test_the_best_member_survives_and_leads_the_next_team():
    strategy = CCEA(60, groups=2, collaboration="best", mutation_rate=0.5, seed=1)
    weights = np.random.default_rng(0).normal(size=60)
    first, second = (run_generation(strategy, lambda rows: rows @ weights) for _ in range(2))
    best = first[(first @ weights).argmax(), :30]
    assert (second[:, :30] == best).all()
    assert tuple(best) in to_row_set(strategy.populations[0])


def test_max_credit_overcomes_overgeneralisation_and_mean_credit_does_not():
    game = egt.Climb()

    def get_final_value(credit, seed):
        settings = {"collaboration": "random", "collaborators": 30, "population_size": 60}
        strategy = CCEA(game.space, credit=credit, seed=seed, **settings, **SELECTION_ALONE)
        maximize(game, strategy, max_generations=20)
        return strategy.marginals.argmax(axis=1).tolist()

    assert all(get_final_value("max", seed) == [0, 0] for seed in range(5))
    assert all(get_final_value("mean", seed) != [0, 0] for seed in range(5))


@pytest.mark.parametrize(("credit", "rule"), [("max", egt.MaxOfN(200)), ("mean", egt.Mean())])
def test_a_large_population_takes_the_models_step(credit, rule):
    game = egt.Game([[9, 0, 0], [5, 6, 5], [1, 1, 1]])
    settings = {"schedule": "parallel", "collaboration": "random", "collaborators": 200}
    strategy = CCEA(
        game.space, population_size=2000, credit=credit, seed=1, **settings, **SELECTION_ALONE
    )
    expected = egt.Model(game, rule, egt.Tournament(2)).step(strategy.marginals)
    run_generation(strategy, game.batch)
    np.testing.assert_allclose(strategy.marginals, expected, atol=0.04)


@given(st.data(), st.integers(1, 4), st.integers(1, 2))
def test_credit_agrees_with_comparing_members_one_by_one(data, teams, scores):
    entries = st.sampled_from([-2, -1, 0, 3, math.nan])
    keys = data.draw(arrays(float, (5 * teams, 1 + scores), elements=entries, fill=st.nothing()))
    keys[:, 0] = -abs(np.nan_to_num(keys[:, 0]))
    members = [
        [tuple(map(Fraction, key)) for key in trials if not np.isnan(key).any()]
        for trials in keys.reshape(5, teams, -1)
    ]
    best = [max(trials, default=()) for trials in members]
    mean = [(len(trials), *map(sum, zip(*trials, strict=True))) for trials in members]
    for credit, expected in ((compute_max_credit, best), (compute_mean_credit, mean)):
        fitness = credit(keys, teams)
        for a, b in itertools.permutations(range(5), 2):
            if members[a] or members[b]:
                assert (fitness[a] < fitness[b]) == (expected[a] < expected[b])


def test_mean_credit_takes_huge_and_infinite_scores():
    scores = [1.7e308, 1.7e308, 1.7e308, 1.6e308, math.inf, -math.inf, math.inf, 0]
    fitness = compute_mean_credit(np.column_stack([np.zeros(8), scores]), 2)
    assert ranks(np.column_stack([np.zeros(4), fitness])).tolist() == [2, 1, 0, 3]


@given(arrays(int, array_shapes(min_dims=2, max_dims=2, max_side=6), elements=st.integers(0, 9)))
def test_the_archive_keeps_the_order_of_the_teams(rewards):
    archive = select_archive(rewards, len(rewards))
    whole, kept = rewards.max(axis=0), rewards[archive].max(axis=0)
    assert len(set(archive)) == len(archive)
    assert rewards[archive[0]].max() == rewards.max()
    assert np.all((whole[:, None] > whole) <= (kept[:, None] > kept))


def test_the_archive_starts_whole_shrinks_and_keeps_climbs_optimum():
    game = egt.Climb()
    for seed in range(10):
        strategy = CCEA(game.space, schedule="parallel", collaboration="archive", seed=seed)
        rows = [run_generation(strategy, game.batch) for _ in range(8)]
        assert (len(rows[0]), len(rows[-1])) == (2 * 20 * 20, 2 * 20 * 3)
        assert all(game.batch(block).max() == 11 for block in rows)


def test_an_archive_of_a_separable_problem_is_its_best_member():
    assert select_archive(np.add.outer([3, 9, 1], [5, 2, 7, 7]), 3) == [1]


def test_tournaments_follow_equation_4():
    fitness = np.tile([1.0, 3, 3, 0], (10_000, 1))
    winners = breeding.select_by_tournament(fitness, 3, np.random.default_rng(0))
    shares = np.bincount(winners.ravel()) / winners.size
    np.testing.assert_allclose(shares, best_of([0.25] * 4, fitness[0], 3), atol=0.01)


def test_crossover_swaps_genes_within_pairs_at_its_rate():
    offspring = np.arange(2001)[:, None].repeat(40, axis=1)
    owner = np.arange(40) % 2
    breeding.cross(offspring, owner, 0.3, np.random.default_rng(0))
    assert (offspring // 2 == np.arange(2001)[:, None] // 2).all()
    assert (offspring[:-1:2] != offspring[1::2]).all()
    swapped = offspring[:-1:2, owner == 0] % 2
    assert swapped.any(axis=1).mean() == pytest.approx(0.3, abs=0.05)
    assert swapped.mean() == pytest.approx(0.15, abs=0.03)


def test_mutation_changes_every_kind_within_its_bounds():
    space = Space([Choice(range(256)), Choice(range(3)), Integer(-9, 9), Real(1e-3, 1, log=True)])
    start = [255, 1, 0, 0.1]
    offspring = np.tile(start, (4000, 1))
    breeding.mutate(offspring, space, np.arange(4), 0.5, np.random.default_rng(0))
    np.testing.assert_allclose((offspring != start).mean(axis=0), 0.5, atol=0.04)
    np.testing.assert_allclose((offspring > start).mean(axis=0)[1:], 0.25, atol=0.04)
    assert ((offspring >= space.low) & (offspring <= space.high)).all()
    assert (offspring[:, :3] % 1 == 0).all()


def test_groups_by_name_and_marginals_of_numbers():
    strategy = CCEA(MIXED, groups=[["r", "on"], [3, "kind"]], seed=1)
    first, second = strategy.populations
    assert (first.shape, second.shape) == ((20, 4), (20, 2))
    assert strategy.marginals[0][1] == pytest.approx(first[:, 0].mean())
    assert strategy.marginals[3] == pytest.approx((second[:, 0].mean(), second[:, 0].std()))


@pytest.mark.parametrize("names", [["select"], ["mate"], ["mutate"], list(DEAP_OPERATORS)])
def test_deap_operators_give_one_run_a_seed_and_leave_random_alone(names, toolbox_for):
    def create_strategy(seed):
        return CCEA(60, seed=seed, **{name: DEAP_OPERATORS[name] for name in names})

    state = random.getstate()
    result = maximize(HIDDEN, first := create_strategy(1), target=60, max_evals=20_000)
    assert result.value == 60
    assert random.getstate() == state
    random.random()
    toolbox = toolbox_for(second := create_strategy(1), HIDDEN)
    algorithms.eaGenerateUpdate(toolbox, result.generations, verbose=False)
    maximize(HIDDEN, builtin := CCEA(60, seed=1), max_generations=result.generations)
    assert first.ask().tolist() == second.ask().tolist() != builtin.ask().tolist()


def test_operators_see_credit_and_genes_of_the_right_type():
    def select(individuals, k):
        select.seen = individuals
        return tools.selRoulette(individuals, k)

    strategy = CCEA(MIXED, groups=1, credit="mean", select=select, seed=1)
    run_generation(strategy, lambda rows: 1 + rows[:, 5])
    assert [type(gene) for gene in select.seen[0]] == [int] * 5 + [float]
    assert all(member.fitness.values == (1 + member[5],) for member in select.seen)


def test_mutated_numbers_are_fitted_to_their_range():
    space = Space([Integer(0, 9, size=2), Real(-1, 1)])
    mutate = partial(tools.mutGaussian, mu=0, sigma=3, indpb=1)
    strategy = CCEA(space, groups=3, mutate=mutate, mate=tools.cxTwoPoint, seed=1)
    result = minimize(lambda x: x[1] - x[0].sum(), strategy, max_evals=1000)
    assert result.value == -19


def raise_error(individual):
    raise ZeroDivisionError("their own")


@pytest.mark.parametrize(
    ("operators", "message"),
    [
        ({"select": lambda individuals, k: individuals[1:]}, "select must be 20 of"),
        ({"mate": lambda a, b: None}, "mate must be a tuple"),
        ({"mutate": lambda a: a}, "mutate must be a tuple"),
        ({"mutate": lambda a: (a[1:],)}, "length"),
        ({"mutate": lambda a: ([2] * len(a),)}, "gene 0 to 2"),
        ({"mutate": raise_error}, "their own"),
    ],
)
def test_a_faulty_operator_is_named_and_harms_nothing(operators, message):
    strategy, state = CCEA(60, groups=1, seed=1, **operators), random.getstate()
    (before,) = strategy.populations
    with pytest.raises((TypeError, ValueError, ZeroDivisionError), match=message):
        run_generation(strategy)
    assert (strategy.populations[0] == before).all()
    assert random.getstate() == state


@pytest.mark.parametrize(
    "settings",
    [
        {"schedule": "parallel", "collaboration": "archive", "population_size": 6},
        {"groups": [range(1, 60, 2), range(0, 60, 2)], "credit": "mean", **DEAP_OPERATORS},
    ],
)
def test_a_checkpoint_resumes_exactly(settings, tmp_path):
    for budget in (50, 333, 900):
        resumed = CCEA(60, seed=1, **settings)
        maximize(HIDDEN, resumed, max_evals=budget, checkpoint=tmp_path / "run")
    maximize(HIDDEN, whole := CCEA(60, seed=1, **settings), max_evals=900)
    assert all((run_generation(resumed) == run_generation(whole)).all() for _ in range(3))


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_population_for_each_of_100_000_variables_fits_in_little_memory(schedule):
    tracemalloc.start()
    try:
        strategy = CCEA(100_000, groups=100_000, schedule=schedule, seed=1)
        maximize(benchmarks.MaxOnes(), strategy, max_evals=100)
        assert tracemalloc.get_traced_memory()[1] < 120e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"groups": [[0, 1], [3]]}, "gene 2 is in no group"),
        ({"groups": [[0, 1, 2], [2, 3]]}, "gene 2 is in several"),
        ({"groups": [[0, 1, 2, 3], []]}, "not empty"),
        ({"groups": [[0, 1, 2, 4]]}, "position.*0 to 3"),
        ({"groups": [["y"]]}, "name.*'y'"),
        ({"groups": [0, 1, 2, 3]}, "each of groups"),
        ({"groups": []}, "no group"),
        ({"groups": 5}, "groups.*1 to 4"),
        ({"schedule": "both"}, "schedule"),
        ({"collaboration": "worst"}, "collaboration"),
        ({"collaboration": "best", "collaborators": 2}, "one best team"),
        ({"credit": "min"}, "credit"),
        ({"population_size": 1}, "population_size"),
        ({"population_size": 10**12}, "population_size x genes"),
        ({"collaborators": 10**12}, "teams"),
        ({"mutation_rate": 2}, "mutation_rate"),
        ({"mutation_rate": 0.1, "mutate": print}, "not both"),
        ({"mate": "cxTwoPoint"}, "mate must be a function"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        CCEA(4, **settings)


def test_a_roulette_on_negative_scores_is_named():
    with pytest.raises(ValueError, match="needs maximised scores above 0"):
        maximize(lambda x: -1 - x.sum(), CCEA(30, select=tools.selRoulette, seed=1))


def test_runs_with_deap_operators_are_reproducible_in_threads():
    def mutate_slowly(genes):
        time.sleep(0)  # Lets another thread run.
        return tools.mutFlipBit(genes, 0.2)

    def run_search(seed):
        strategy = CCEA(12, mutate=mutate_slowly, seed=seed)
        return maximize(np.sum, strategy, max_evals=300).history.to_batch().genes.tolist()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run_search, range(3))) == list(map(run_search, range(3)))
