"""The strategies inside ordinary DEAP scripts."""

import collections
import math
import pickle
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from deap import algorithms, base, creator, tools

from deap_cmla import CMLA, PBIL, UMDA, Binary, Choice, Integer, Real, Space, benchmarks, maximize


def one_max(individual):
    return (sum(individual),)


def run(toolbox, generations=30, **options):
    return algorithms.eaGenerateUpdate(toolbox, generations, verbose=False, **options)


def evaluate_generation(toolbox):
    population = toolbox.generate()
    for individual in population:
        individual.fitness.values = toolbox.evaluate(individual)
    return population


@pytest.mark.parametrize("keep", [1, 5, 30])
def test_a_filtered_population_is_all_that_is_learnt_from(toolbox_for, keep):
    strategy = UMDA(12, lambda_=40, mu=10, margin=0, seed=1)
    toolbox = toolbox_for(strategy, lambda genes: (int("".join(map(str, genes)), 2),))
    kept = tools.selWorst(evaluate_generation(toolbox), keep)
    toolbox.update(kept)
    assert strategy.marginals[:, 1] == pytest.approx(np.mean(kept[-10:], axis=0))
    assert (strategy.evaluations, strategy.best.x.tolist()) == (keep, kept[-1])


@pytest.mark.parametrize("select", [tools.selBest, tools.selRoulette, tools.selNSGA2])
def test_deaps_selectors_can_filter(toolbox_for, select):
    strategy = PBIL(10, lambda_=40, mu=5, seed=1).configure(constraints=lambda x: x[0], noisy=True)
    toolbox = toolbox_for(strategy, one_max)
    for _ in range(40):
        toolbox.update(select(evaluate_generation(toolbox), 20))
    assert strategy.best.x.tolist() == [0] + [1] * 9


@pytest.mark.parametrize("container", ["list", "array", "ndarray"])
@pytest.mark.parametrize("strategy_class", [PBIL, CMLA])
def test_delta_penalty(toolbox_for, strategy_class, container):
    strategy = strategy_class(12, seed=1)
    toolbox = toolbox_for(strategy, lambda genes: (np.dot(genes, range(12)),), container)
    toolbox.decorate("evaluate", tools.DeltaPenalty(lambda genes: sum(genes) <= 3, 0, sum))
    run(toolbox, 60)
    assert strategy.best.value == 9 + 10 + 11


@pytest.mark.parametrize("scores_the_infeasible", [True, False])
@pytest.mark.parametrize("violation", [lambda ones: ones > 4, lambda ones: ones - 4])
def test_constrained_fitness(toolbox_for, violation, scores_the_infeasible):
    strategy = PBIL(12, seed=1)
    toolbox = toolbox_for(strategy, one_max, fitness=base.ConstrainedFitness)
    for _ in range(20):
        population = toolbox.generate()
        for individual in population:
            individual.fitness.constraint_violation = [violation(sum(individual))]
            if scores_the_infeasible or sum(individual) <= 4:
                individual.fitness.values = one_max(individual)
        toolbox.update(population)
    assert (strategy.best.value, strategy.best.feasible) == (4, True)


def test_a_hall_of_fame_of_ndarrays(toolbox_for):
    strategy, hall_of_fame = UMDA(20, seed=1), tools.HallOfFame(3, similar=np.array_equal)
    run(toolbox_for(strategy, one_max, "ndarray"), halloffame=hall_of_fame)
    assert [member.fitness.values for member in hall_of_fame] == [(20,), (19,), (19,)]
    assert [sum(member) for member in hall_of_fame] == [20, 19, 19]


def test_a_set_individual_lists_the_ones(toolbox_for):
    strategy, hall_of_fame = UMDA(10, seed=1), tools.HallOfFame(1)
    run(
        toolbox_for(strategy, lambda items: (-len(items ^ {2, 7}),), "set"), halloffame=hall_of_fame
    )
    assert hall_of_fame[0] == {2, 7} == set(strategy.best.x.nonzero()[0])


@pytest.mark.parametrize(
    ("variable", "container", "typecode"),
    [
        (Choice(range(200)), "array", "b"),
        (Integer(-1, 1), "array", "B"),
        (Real(0, 1), "array", "q"),
        (Integer(0, 10**9), "array", "f"),
        (Real(0, 1e300), "array", "f"),
        (Choice([1, 2, 3]), "set", "b"),
    ],
)
def test_a_type_that_cannot_hold_the_genes_is_refused(toolbox_for, variable, container, typecode):
    strategy = PBIL(variable, seed=1)
    with pytest.raises(TypeError, match="lists"):
        toolbox_for(strategy, one_max, container, typecode=typecode).generate()
    assert len(toolbox_for(strategy, one_max).generate()) == strategy.lambda_


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("container", "typecode"), [("list", "b"), ("ndarray", "b"), ("array", "f"), ("array", "d")]
)
def test_every_container_decodes_within_bounds(toolbox_for, container, typecode):
    space = Space({"rate": Real(0.1, 0.3), "depth": Integer(-5, 500), "kind": Choice(["a", "b"])})
    strategy = UMDA(space, seed=1)
    run(toolbox_for(strategy, lambda x: (space.decode(x)["rate"],), container, (1,), typecode), 60)
    assert strategy.best.x["rate"] == pytest.approx(0.3, abs=1e-6)


def test_whole_genes_of_a_list_are_ints(toolbox_for):
    individual = toolbox_for(PBIL([Real(0, 1), Integer(0, 9), Binary()]), one_max).generate()[0]
    assert list(map(type, individual)) == [float, int, int]


def test_individuals_need_a_fitness():
    with pytest.raises(TypeError, match="fitness attribute"):
        PBIL(5).generate(list)


def test_a_genetic_algorithms_initialiser_is_refused_with_advice():
    toolbox = base.Toolbox()
    toolbox.register("individual", tools.initRepeat, list, int, 5)
    with pytest.raises(TypeError, match=r"such as creator\.Individual"):
        PBIL(5).generate(toolbox.individual)


def test_a_decorator_that_changes_individuals_gets_a_warning(toolbox_for):
    def clipped(generate):
        def wrapper(ind_init):
            population = generate(ind_init)
            for individual in population:
                individual[0] = 0
            return population

        return wrapper

    toolbox = toolbox_for(PBIL(20, seed=1), one_max)
    toolbox.decorate("generate", clipped)
    with pytest.warns(UserWarning, match=r"changed after generate.*repair"):
        run(toolbox)


def test_a_map_that_loses_results_is_noticed(toolbox_for):
    toolbox = toolbox_for(PBIL(10, seed=1), one_max)
    toolbox.register("map", lambda f, population: map(f, population[:-2]))
    with pytest.raises(ValueError, match=r"2 of \d+ individuals are unevaluated"):
        run(toolbox)


def test_nan_fitness_is_never_the_best(toolbox_for):
    strategy = UMDA(10, seed=1)
    run(toolbox_for(strategy, lambda genes: (math.nan if genes[0] else sum(genes),)))
    assert strategy.best.value == 9


def test_weights_cannot_change_within_a_run(toolbox_for):
    strategy = PBIL(10, seed=1)
    run(toolbox_for(strategy, one_max), 1)
    with pytest.raises(ValueError, match="weights"):
        run(toolbox_for(strategy, one_max, weights=(-1,)), 1)


def test_generate_refuses_what_cannot_fit_and_ask_goes_on(toolbox_for, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=16e9))
    strategy = CMLA(10_000, seed=1)
    toolbox_for(strategy, one_max)
    with pytest.raises(MemoryError, match=r"160,000 individuals.*maximize\(\) or ask\(\)"):
        strategy.generate(creator.TestIndividual)
    assert (strategy.ask() == CMLA(10_000, seed=1).ask()).all()


@pytest.mark.parametrize("noisy", [False, True])
def test_a_large_generation_is_streamed(noisy, monkeypatch):
    monkeypatch.setattr("deap_cmla.trials.history.MAX_BYTES", 3_000_000)
    # Each generation has 48,000 rows, which would take 144 MB at a byte a gene.
    tracemalloc.start()
    maximize(benchmarks.MaxOnes(), CMLA(3000, seed=1), max_generations=2, noisy=noisy)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6


@pytest.mark.parametrize("clone_first", [False, True])
def test_clones_keep_their_constraint_violations(toolbox_for, clone_first):
    def search(clone):
        strategy = PBIL(12, seed=1)
        toolbox = toolbox_for(strategy, one_max, fitness=base.ConstrainedFitness)
        for _ in range(20):
            population = toolbox.generate()
            if clone and clone_first:
                population = pickle.loads(pickle.dumps(list(map(toolbox.clone, population))))
            for individual in population:
                individual.fitness.values = one_max(individual)
                individual.fitness.constraint_violation = [sum(individual) - 4]
            toolbox.update(map(toolbox.clone, population) if clone else population)
        return strategy.best.value, strategy.best.feasible, strategy.marginals.tolist()

    assert search(clone=True) == search(clone=False)
    assert search(clone=True)[:2] == (4, True)


@pytest.mark.parametrize("to_number", [int, np.float64])
def test_a_weight_of_zero_tracks_a_value_without_selecting_on_it(toolbox_for, to_number):
    strategy, reference, hall_of_fame = PBIL(12, seed=1), PBIL(12, seed=1), tools.HallOfFame(1)
    toolbox = toolbox_for(strategy, lambda x: (to_number(-7 * x[0]), sum(x)), weights=(0, 1))
    run(toolbox, halloffame=hall_of_fame)
    run(toolbox_for(reference, one_max))
    assert strategy.best.value == hall_of_fame[0].fitness.values == (-7, 12)
    assert (strategy.marginals == reference.marginals).all()
    trials = strategy.history.to_batch()
    assert (trials.values[:, 0] == -7 * trials.genes[:, 0]).all()


def test_one_element_arrays_are_scores(toolbox_for):
    strategy = UMDA(10, seed=1)
    run(toolbox_for(strategy, lambda x: (np.array([sum(x)]), 2.0), weights=(1, 1)))
    assert strategy.best.value == (10, 2)


@pytest.mark.parametrize("container", [dict, collections.Counter])
def test_mapping_individuals_are_refused(container):
    individual_class = type("Individual", (container,), {"fitness": None})
    with pytest.raises(TypeError, match="use lists"):
        PBIL(5).generate(individual_class)


def test_weights_must_agree_with_the_direction(toolbox_for):
    with pytest.raises(ValueError, match="contradict the direction"):
        run(toolbox_for(PBIL(5).configure(direction="minimize"), one_max), 1)
