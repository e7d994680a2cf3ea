"""What every strategy promises, whatever its algorithm."""

import copy
import math
import pickle
import random
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from deap import algorithms, tools

from deap_cmla import (
    CGA,
    CMLA,
    Binary,
    Choice,
    InfeasibleError,
    Integer,
    LinkageEDA,
    Real,
    Space,
    checkpoint,
    maximize,
    minimize,
)
from deap_cmla.strategies import engine

BITS = 24
HIDDEN = np.random.default_rng(5).integers(2, size=BITS)
WEIGHTS = np.random.default_rng(6).integers(1, 9, size=BITS)


def score_matches(genes):
    return int(WEIGHTS @ (np.asarray(genes) == HIDDEN))


def evaluate_matches(genes):
    return (score_matches(genes),)


def run_generations(strategy, count, score=score_matches):
    """Every row asked for in `count` generations."""
    rows, end = [], strategy.generation + count
    while strategy.generation < end:
        block = strategy.ask()
        strategy.tell([score(row) for row in block])
        rows += block.tolist()
    return rows


def list_distinct(rows):
    return list(dict.fromkeys(map(tuple, rows)))


def record_calls(score):
    def objective(genes):
        objective.seen.append(np.asarray(genes).tolist())
        return score(genes)

    objective.seen = []
    return objective


def evaluate_generation(toolbox):
    population = toolbox.generate()
    for individual in population:
        individual.fitness.values = toolbox.evaluate(individual)
    return population


def create_mixed_space(kind):
    variables = {"on": Binary(3), "kind": Choice(["a", "b", None]), "depth": Integer(-3, 6)}
    if kind not in (CMLA, CGA, LinkageEDA):
        variables |= {"rate": Real(1e-4, 1, log=True), "seed": Integer(0, 10**9)}
    return Space(variables)


def compute_mixed_loss(x):
    rate_loss = (math.log10(x.get("rate", 0.01)) + 2) ** 2
    return x["on"].sum() + (x["kind"] is not None) + (x["depth"] + 2) ** 2 / 10 + rate_loss


def test_defaults_find_a_hidden_string(kind):
    result = maximize(score_matches, kind(BITS, seed=1), target=WEIGHTS.sum(), max_evals=40_000)
    assert result.reason == "target"
    assert result.x.tolist() == HIDDEN.tolist()


def test_defaults_find_hidden_choices(kind):
    space = Space([Choice(["a", "b", "c", "d"]), Choice([1, 2, 3], size=5), Binary(), Choice([0])])

    def score(x):
        return (x[0] == "c") + x[1].count(2) + x[2]

    result = maximize(score, kind(space, seed=1), target=7, max_evals=20_000)
    assert result.x == ["c", [2] * 5, 1, 0]


@pytest.mark.parametrize("block_genes", [engine.BLOCK_GENES, 1])
@pytest.mark.parametrize("container", ["list", "array", "ndarray"])
def test_one_seed_gives_one_run_in_every_loop(
    kind, toolbox_for, container, block_genes, monkeypatch
):
    monkeypatch.setattr(engine, "BLOCK_GENES", block_genes)
    expected = run_generations(kind(BITS, seed=0), 6)

    objective = record_calls(evaluate_matches)
    strategy = kind(BITS, seed=0)
    algorithms.eaGenerateUpdate(toolbox_for(strategy, objective, container), 6, verbose=False)
    assert objective.seen == expected
    assert strategy.evaluations == len(expected)
    assert (
        strategy.best.value == max(map(score_matches, expected)) == score_matches(strategy.best.x)
    )

    objective = record_calls(score_matches)
    maximize(objective, kind(BITS, seed=0), max_generations=6)
    assert objective.seen == run_generations(kind(BITS, seed=0).configure(noisy="auto"), 6)
    # The probes for noise are repeats, and change no other candidate.
    assert list_distinct(objective.seen) == list_distinct(expected)
    assert len(objective.seen) <= len(expected) + 2

    by_id, rows = kind(BITS, seed=0), []
    while by_id.generation < 6:
        trials = by_id.ask_trials(3)
        by_id.tell_trials(trials.trial_ids[::-1], list(map(score_matches, trials.candidates[::-1])))
        rows += trials.genes.tolist()
    assert rows == expected

    incremental, rows = kind(BITS, seed=0), []
    while incremental.generation < 6:
        block = incremental.ask(5)
        incremental.tell(list(map(score_matches, block)))
        rows += block.tolist()
    assert rows == expected


def test_seeds(kind):
    def run(seed):
        return run_generations(kind(BITS, seed=seed), 3)

    assert run(0) == run(0) != run(1)
    random.seed(3)
    first, second = run(None), run(None)
    random.seed(3)
    assert run(None) == first != second


def test_global_random_state_is_left_alone(kind):
    before = random.getstate()
    run_generations(kind(BITS, seed=1), 3)
    assert random.getstate() == before


def test_order_clones_and_pickles_change_nothing(kind, toolbox_for):
    strategy = kind(BITS, seed=2)
    toolbox = toolbox_for(strategy, objective := record_calls(evaluate_matches))
    for rearrange in (
        lambda population: sorted(population, key=lambda individual: individual.fitness),
        lambda population: random.Random(0).sample(population, len(population)),
        lambda population: map(toolbox.clone, population),
        lambda population: pickle.loads(pickle.dumps(population)),
        lambda population: population,
    ):
        toolbox.update(rearrange(evaluate_generation(toolbox)))
    assert objective.seen == run_generations(kind(BITS, seed=2), 5)


def test_update_leaves_the_list_as_it_was(kind, toolbox_for):
    toolbox = toolbox_for(kind(BITS, seed=2), evaluate_matches)
    population = evaluate_generation(toolbox)
    before = list(map(id, population))
    toolbox.update(population)
    assert list(map(id, population)) == before


def test_negative_and_several_weights(kind, toolbox_for):
    def evaluate_two_objectives(genes):
        return score_matches(genes) // 20, sum(genes)

    strategy, hall_of_fame = kind(BITS, seed=3), tools.HallOfFame(1)
    stats = tools.Statistics(lambda individual: individual.fitness.values[0])
    stats.register("min", min)
    toolbox = toolbox_for(strategy, evaluate_two_objectives, weights=(-1.0, 2.0))
    _, logbook = algorithms.eaGenerateUpdate(toolbox, 10, hall_of_fame, stats, verbose=False)
    assert (
        strategy.best.value
        == hall_of_fame[0].fitness.values
        == evaluate_two_objectives(strategy.best.x)
    )
    assert strategy.best.value[0] == min(logbook.select("min"))


def test_what_cannot_be_used_is_refused_and_changes_nothing(kind, toolbox_for):
    strategy = kind(BITS, seed=4)
    toolbox = toolbox_for(strategy, objective := record_calls(evaluate_matches))
    with pytest.raises(RuntimeError, match="ask"):
        strategy.tell([1.0])
    stale = evaluate_generation(toolbox)
    toolbox.update(stale)
    with pytest.raises(RuntimeError, match="stale"):
        toolbox.update(stale)

    population = evaluate_generation(toolbox)
    unevaluated = copy.deepcopy(population)
    del unevaluated[1].fitness.values
    unknown_individual = type(population[0])([0] * BITS)
    foreign = kind(BITS, seed=4).generate(type(unknown_individual))
    cases = [
        (stale, "stale"),
        (unevaluated, "unevaluated"),
        ([], "empty"),
        ([*population, unknown_individual], "did not make"),
        (foreign, "another strategy"),
    ]
    if not kind.accepts_filtered:
        cases += [(population[1:], "missing"), ([population[1], *population[1:]], "missing")]
    for bad, cause in cases:
        with pytest.raises(ValueError, match=cause):
            toolbox.update(bad)
    for call in (toolbox.generate, strategy.ask):
        with pytest.raises(RuntimeError, match="out of order"):
            call()
    for scores in ([1.0], [None] * len(population), ["1"] * len(population)):
        with pytest.raises((ValueError, TypeError), match="score"):
            strategy.tell(scores)

    toolbox.update(population)
    assert objective.seen + run_generations(strategy, 2) == run_generations(kind(BITS, seed=4), 4)


def test_retracted_candidates_come_again(kind):
    strategy = kind(BITS, seed=1)
    first = strategy.ask()
    strategy.retract()
    assert (strategy.ask() == first).all()


def test_nan_is_never_the_best(kind):
    def score_with_nan(genes):
        return math.nan if genes[0] == HIDDEN[0] else score_matches(genes)

    best = WEIGHTS[1:].sum()
    result = maximize(score_with_nan, kind(BITS, seed=1), target=best, max_evals=40_000)
    assert result.value == best


@pytest.mark.parametrize("score", [math.nan, math.inf, -math.inf, 0.0])
def test_a_constant_objective_runs_to_its_budget(kind, score):
    result = maximize(lambda genes: score, kind(BITS, seed=1), max_evals=1500)
    assert result.evaluations == 1500
    assert result.value == (None if math.isnan(score) else score)


@pytest.mark.parametrize("factor", [2.0**960, 2.0**-960])
def test_scaling_changes_nothing(kind, factor):
    scaled = run_generations(kind(BITS, seed=1), 12, lambda genes: factor * score_matches(genes))
    assert scaled == run_generations(kind(BITS, seed=1), 12)


def test_shifting_changes_nothing(kind):
    shifted = run_generations(kind(BITS, seed=1), 12, lambda genes: score_matches(genes) - 1e9)
    assert shifted == run_generations(kind(BITS, seed=1), 12)


def test_ties_favour_no_value_and_no_position(kind):
    runs = [run_generations(kind(6, seed=seed), 6, lambda genes: 0) for seed in range(100)]
    shares = np.array([np.mean(rows[len(rows) // 2 :], axis=0) for rows in runs])
    assert (np.abs(shares.mean(axis=0) - 0.5) <= 4.5 * shares.std(axis=0) / 10).all()


@pytest.mark.parametrize("container", ["list", "array", "ndarray"])
def test_sums_do_not_overflow(kind, toolbox_for, container):
    individual = toolbox_for(kind(700, seed=1), evaluate_matches, container).generate()[0]
    assert sum(individual) == np.count_nonzero(individual) > 255
    assert kind(700, seed=1).ask().dtype == np.int64
    assert maximize(sum, kind(700, seed=1), max_evals=5).value > 255


def test_an_objective_may_write_to_its_argument(kind, toolbox_for):
    def mutate_argument(genes):
        score = score_matches(genes)
        genes[:] = [0] * BITS
        return (score,)

    reference, in_loop, in_deap, asked = (
        kind(BITS, seed=1).configure(noisy="auto") for _ in range(4)
    )
    run_generations(reference, 5)
    maximize(mutate_argument, in_loop, max_generations=5).x[:] = 0
    with pytest.warns(UserWarning, match="changed after generate"):
        algorithms.eaGenerateUpdate(toolbox_for(in_deap, mutate_argument), 5, verbose=False)
    run_generations(asked, 5, mutate_argument)
    expected = reference.best.x.tolist(), reference.ask().tolist()
    for strategy in (in_loop, in_deap, asked):
        assert (strategy.best.x.tolist(), strategy.ask().tolist()) == expected


@pytest.mark.parametrize("budget", [1, 7, 501])
def test_the_budget_is_exact_and_a_second_run_goes_on(kind, budget):
    strategy, objective = kind(BITS, seed=1), record_calls(score_matches)
    assert maximize(objective, strategy, max_evals=budget).evaluations == budget
    assert len(objective.seen) == budget
    maximize(objective, strategy, max_evals=300)
    maximize(whole := record_calls(score_matches), kind(BITS, seed=1), max_evals=budget + 300)
    assert objective.seen == whole.seen


def test_marginals_are_distributions(kind):
    strategy = kind(Space([Binary(2), Choice([1, 2, 3])]), seed=1)
    for _ in range(2):
        assert [len(marginal) for marginal in strategy.marginals] == [2, 2, 3]
        assert [sum(marginal) for marginal in strategy.marginals] == pytest.approx([1, 1, 1])
        run_generations(strategy, 5, sum)
    assert np.shape(kind(BITS).marginals) == (BITS, 2)


@pytest.mark.parametrize("size", [1, 2])
def test_tiny_spaces(kind, size):
    assert maximize(sum, kind(size, seed=1), max_evals=300).value == size


def test_mixed_spaces(kind, toolbox_for):
    space = create_mixed_space(kind)
    result = minimize(compute_mixed_loss, kind(space, seed=1), target=1e-3, max_evals=30_000)
    assert result.reason == "target"

    strategy = kind(space, seed=1).configure(noisy="auto")
    # decode refuses a gene that is out of bounds.
    toolbox = toolbox_for(
        strategy, lambda genes: (compute_mixed_loss(space.decode(genes)),), weights=(-1,)
    )
    algorithms.eaGenerateUpdate(toolbox, 8, verbose=False)
    same = minimize(compute_mixed_loss, kind(space, seed=1), max_generations=8)
    assert strategy.best.value == same.value


def test_constraints_beat_scores(kind):
    optimum = WEIGHTS[HIDDEN == 0].sum() + np.sort(WEIGHTS[HIDDEN == 1])[-5:].sum()
    result = maximize(
        score_matches,
        kind(BITS, seed=1),
        constraints=lambda x: x.sum() - 5,
        max_evals=15_000,
        target=0.9 * optimum,
    )
    assert result.feasible
    assert 0.9 * optimum <= result.value <= optimum


def test_rejected_candidates_cost_nothing_in_any_loop(kind, toolbox_for):
    def create_strategy():
        return kind(BITS, seed=1).configure(constraints=lambda x: x.sum() - 7, noisy="auto")

    result = maximize(in_loop := record_calls(score_matches), create_strategy(), max_evals=150)
    assert len(in_loop.seen) == len(result.history) == 150
    assert max(map(sum, in_loop.seen)) <= 7
    toolbox = toolbox_for(create_strategy(), in_deap := record_calls(evaluate_matches))
    while len(in_deap.seen) < 150:
        toolbox.update(evaluate_generation(toolbox))
    assert in_deap.seen[:150] == in_loop.seen


def test_a_run_without_a_feasible_candidate_ends(kind, monkeypatch):
    monkeypatch.setattr("deap_cmla.strategies.engine.MAX_REJECTED_CANDIDATES", 500)
    strategy, objective = kind(10, seed=1), record_calls(sum)
    result = maximize(objective, strategy, constraints=lambda x: 12 - x.sum())
    assert (result.reason, result.feasible, result.violation) == ("infeasible", False, 2)
    assert (result.value, result.evaluations, objective.seen) == (None, 0, [])
    with pytest.raises(InfeasibleError, match="rejected the last"):
        strategy.ask_trials(1)


def test_deaps_loop_goes_on_when_no_feasible_candidate_is_new(kind, toolbox_for, monkeypatch):
    monkeypatch.setattr("deap_cmla.strategies.engine.MAX_REJECTED_CANDIDATES", 200)
    strategy = kind(BITS, seed=1).configure(constraints=np.sum, warm_start=[[0] * BITS])
    _, logbook = algorithms.eaGenerateUpdate(
        toolbox_for(strategy, evaluate_matches), 40, verbose=False
    )
    assert (len(logbook), strategy.best.feasible) == (40, True)


def test_prior_trials_are_not_evaluated_and_guide_the_search(kind):
    near = HIDDEN ^ np.eye(BITS, dtype=int)
    prior_trials = [(x, score_matches(x)) for x in [HIDDEN, *near]]
    objective = record_calls(score_matches)
    result = maximize(objective, kind(BITS, seed=1), prior_trials=prior_trials, max_evals=200)
    assert not set(map(tuple, objective.seen)) & {tuple(x) for x, _ in prior_trials}
    assert (result.value, len(objective.seen)) == (WEIGHTS.sum(), 200)
    assert (np.array(objective.seen) == HIDDEN).mean() > 0.55


def test_noise_is_detected(kind):
    rng = np.random.default_rng(0)
    result = maximize(lambda x: x.sum() + 3 * rng.normal(), kind(10, seed=1), max_evals=1500)
    assert result.samples >= 5
    assert result.value == pytest.approx(result.x.sum(), abs=4 * 3 / result.samples**0.5)


@pytest.mark.parametrize("cache", [False, True])
def test_an_asynchronous_run_has_an_exact_budget(kind, cache):
    def objective(x):
        time.sleep(0.002 * (x[:3].sum() == 3))
        return score_matches(x)

    with ThreadPoolExecutor(4) as pool:
        options = {"map": pool.map, "asynchronous": True, "cache": cache}
        result = maximize(objective, kind(BITS, seed=1), max_evals=200, **options)
    trials = result.history.to_batch()
    assert len(set(trials.trial_ids)) == len(trials) == result.evaluations == 200
    assert len(set(trials.workers)) > 1
    assert trials.values[:, 0].tolist() == list(map(score_matches, trials.candidates))
    assert result.value == trials.values.max()
    assert not cache or len(list_distinct(trials.genes)) == 200


def test_only_repaired_candidates_are_evaluated(kind):
    def repair(x):
        x[:3] = 1 - HIDDEN[:3]
        return x

    objective, best = record_calls(score_matches), WEIGHTS[3:].sum()
    result = maximize(objective, kind(BITS, seed=1), repair=repair, target=best, max_evals=40_000)
    assert (np.array(objective.seen)[:, :3] != HIDDEN[:3]).all()
    assert score_matches(result.x) == best


@pytest.mark.parametrize("budget", [2, 1000])
def test_a_warm_start_is_never_lost(kind, budget):
    def needle(x):
        return 100 if (x == HIDDEN).all() else -score_matches(x)

    result = maximize(needle, kind(BITS, seed=1), warm_start=[1 - HIDDEN, HIDDEN], max_evals=budget)
    assert result.value == 100


def test_a_warm_start_guides_the_search(kind):
    objective = record_calls(score_matches)
    maximize(objective, kind(BITS, seed=1), warm_start=[HIDDEN], max_evals=400)
    assert (np.array(objective.seen) == HIDDEN).mean() > 0.6


def test_the_cache_evaluates_once_and_ends(kind):
    objective = record_calls(sum)
    result = maximize(objective, kind(4, seed=1), cache=True, max_evals=1000)
    assert result.reason in ("exhausted", "converged")
    assert result.evaluations == len(objective.seen) == len(set(map(tuple, objective.seen)))


def test_noise_is_averaged(kind):
    rng = np.random.default_rng(0)
    result = maximize(
        lambda x: score_matches(x) + 5 * rng.normal(),
        kind(BITS, seed=1),
        noisy=True,
        max_evals=15_000 if kind is CMLA else 4000,
    )
    assert result.samples >= 5
    assert result.value == pytest.approx(score_matches(result.x), abs=4 * 5 / result.samples**0.5)
    assert score_matches(result.x) >= 0.9 * WEIGHTS.sum()


def test_failures_rank_last_whatever_the_number_of_scores(kind):
    def flaky(x):
        flaky.calls += 1
        if flaky.calls == 1 or x[0]:
            raise OSError("no licence")
        return score_matches(x), 0

    flaky.calls, strategy = 0, kind(BITS, seed=1)
    with pytest.raises(OSError, match="no licence") as caught:
        maximize(flaky, strategy, on_error="worst", max_evals=1)
    assert caught.value.result.x is None
    result = maximize(flaky, strategy, on_error="worst", max_evals=1000)
    assert result.value == (score_matches(result.x), 0)
    assert result.x[0] == 0
    assert result.failed > 0
    assert all(x[0] == 1 and error == "OSError: no licence" for x, error in result.failures)


@pytest.mark.parametrize(
    "options",
    [{}, {"cache": True}, {"noisy": True}, {"constraints": lambda x: x[0] - 0.5}],
    ids=["plain", "cache", "noisy", "constraints"],
)
@pytest.mark.parametrize("mixed", [False, True], ids=["bits", "mixed"])
def test_a_checkpoint_resumes_exactly(kind, tmp_path, options, mixed):
    space = Space(list(create_mixed_space(kind).variables.values())[::-1]) if mixed else Space(BITS)

    def run(budgets, path):
        def rugged(x):
            genes = space.encode(x).tolist()
            return sum(math.sin(3 * a + i) * (1 + (b > 0)) for i, (a, b) in enumerate(pairs(genes)))

        for budget in budgets:
            strategy = kind(space, seed=1)
            result = maximize(rugged, strategy, max_evals=budget, checkpoint=path, **options)
        trials = result.history.to_batch()
        assert len(trials) == result.evaluations
        # NaN is unequal to itself, so the logbook is compared as text.
        return trials.genes.tolist(), trials.values.tolist(), result.value, str(result.logbook)

    def pairs(genes):
        return zip(genes, genes[1:] + genes[:1], strict=True)

    assert run([3, 101, 101, 255, 500], tmp_path / "run") == run([500], None)


def test_save_load_and_pickle(kind, tmp_path):
    strategy = kind(BITS, seed=1)
    run_generations(strategy, 3)
    checkpoint.save(strategy, tmp_path / "run")
    loaded = checkpoint.load(tmp_path / "run", kind(BITS, seed=1))
    unpickled = pickle.loads(pickle.dumps(strategy))
    assert loaded.best.value == strategy.best.value
    assert run_generations(loaded, 3) == run_generations(unpickled, 3)
    assert loaded.evaluations - len(run_generations(strategy, 3)) > 0
    assert loaded.ask().tolist() == strategy.ask().tolist()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"space": 0}, "number of bits.*got 0"),
        ({"space": 2.5}, "number of bits.*got 2.5"),
        ({"space": 10**12}, "number of bits"),
        ({"space": 5, "seed": -1}, "seed.*got -1"),
        ({"space": 5, "sed": 1}, "sed"),
    ],
)
def test_bad_arguments_raise_at_once(kind, arguments, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        kind(**arguments)
