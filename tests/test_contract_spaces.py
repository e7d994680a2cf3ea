"""Every new kind of variable, under every strategy that takes it, with every feature of a run."""

import pickle

import numpy as np
import pandas as pd
import pytest
from deap import algorithms

from deap_cmla import (
    CCEA,
    CGA,
    CMLA,
    PBIL,
    UMDA,
    AutoEDA,
    Binary,
    Choice,
    Integer,
    LinkageEDA,
    Permutation,
    Real,
    SharedCMLA,
    Space,
    Subset,
    checkpoint,
    maximize,
)

STRATEGY_TYPES = [AutoEDA, PBIL, UMDA, SharedCMLA, CGA, CMLA, CCEA, LinkageEDA]
SPACES = {
    "permutation": Space(Permutation(list("abcdefg"))),
    "subset": Space(Subset(14, min_size=2, max_size=4)),
    "steps": Space(
        [Integer(-10, 90, step=5), Real(0, 1, step=0.1), Integer(1, 40, log=True), Real(2, 2)]
    ),
    "conditions": Space(
        {
            "model": Choice(["tree", "svm", None]),
            "depth": Integer(1, 12, size=2, active_if={"model": ["tree"]}),
            "kernel": Choice(["rbf", "poly"], active_if={"model": ["svm"]}),
            "terms": Binary(8, active_if={"kernel": ["poly"]}),
        }
    ),
    "blocks": Space(
        {
            "bits": Integer(0, 1, size=32),
            "rate": Real(1e-3, 1, log=True),
            "team": Subset(list("pqrstu"), 3),
            "has_tour": Binary(),
            "tour": Permutation(6, active_if={"has_tour": [1]}),
        }
    ),
}
REFUSED = {
    "permutation": [CMLA, CCEA, LinkageEDA],
    "subset": [CMLA, CCEA, LinkageEDA],
    "steps": [LinkageEDA],
    "conditions": [LinkageEDA],
    "blocks": [CGA, CMLA, CCEA, LinkageEDA],
}
each_case = pytest.mark.parametrize(
    ("strategy_type", "space"),
    [
        pytest.param(strategy_type, space, id=f"{strategy_type.__name__}-{name}")
        for name, space in SPACES.items()
        for strategy_type in STRATEGY_TYPES
        if strategy_type not in REFUSED[name]
    ],
)


class Objective:
    """A separable function of the genes. Its `encode` raises for an invalid candidate."""

    def __init__(self, space):
        self.space, self.rows = space, []

    def score_row(self, row):
        return float(np.sin(1.3 * row * np.arange(1, len(row) + 1)).sum())

    def __call__(self, values):
        self.rows.append(self.space.encode(values))
        return self.score_row(self.rows[-1])


def tell_scores(strategy, trials):
    objective = Objective(strategy.space)
    strategy.tell_trials(trials.trial_ids, list(map(objective, trials.candidates)))
    assert np.array_equal(objective.rows, trials.genes)


@pytest.mark.parametrize(
    ("name", "strategy_type"), [(name, kind) for name in REFUSED for kind in REFUSED[name]]
)
def test_a_refusal_names_strategies_that_take_the_space(name, strategy_type):
    with pytest.raises(ValueError, match=f"{strategy_type.__name__} takes no.*; AutoEDA, PBIL"):
        strategy_type(SPACES[name])


@each_case
def test_constraints_cache_and_history(strategy_type, space, tmp_path):
    objective = Objective(space)
    threshold = np.median(
        [objective.score_row(row) for row in space.sample_uniform(np.random.default_rng(0), 99)]
    )

    def compute_excess(values):
        return objective.score_row(space.encode(values)) - threshold

    strategy = strategy_type(space, seed=1)
    result = maximize(objective, strategy, constraints=compute_excess, cache=True, max_evals=16)
    scores = list(map(objective.score_row, objective.rows))
    assert len(set(map(bytes, objective.rows))) == result.evaluations == 16
    assert result.value == max(scores) <= threshold
    assert len(strategy.marginals) == space.size

    result.history.to_csv(tmp_path / "trials.csv")
    table = pd.read_csv(tmp_path / "trials.csv")
    parsed = space.encode_rows(map(space.from_table_row, table.to_dict("records")))
    assert parsed == pytest.approx(np.array(objective.rows))
    resumed = maximize(
        Objective(space), strategy_type(space, seed=2), prior_trials=table, max_evals=9
    )
    assert resumed.value >= result.value - 1e-9


@each_case
def test_a_copy_with_pending_trials_continues_exactly(strategy_type, space, tmp_path):
    strategy, pending = strategy_type(space, seed=1), []
    for _ in range(25):
        pending.append(strategy.ask_trials(5))
        if len(pending) > 2:
            tell_scores(strategy, pending.pop(1))
    checkpoint.save(strategy, tmp_path / "run")
    loaded = checkpoint.load(tmp_path / "run", strategy_type(space, seed=1))
    sequences = []
    for copy in loaded, pickle.loads(pickle.dumps(strategy)), strategy:
        copy.retract()
        sequences.append([])
        for _ in range(12):
            tell_scores(copy, trials := copy.ask_trials(8))
            sequences[-1] += trials.genes.tolist()
    assert sequences[0] == sequences[1] == sequences[2]


@each_case
def test_repair_warm_start_and_noise(strategy_type, space):
    rng, objective = np.random.default_rng(0), Objective(space)
    rows = space.sample_uniform(rng, 200)
    forbidden_row, start_row = rows[0], max(rows[1:], key=objective.score_row)

    def repair(values):
        is_forbidden = np.array_equal(space.encode(values), forbidden_row)
        return space.decode(start_row) if is_forbidden else values

    result = maximize(
        lambda values: objective(values) + 0.01 * rng.normal(),
        strategy_type(space, seed=1),
        repair=repair,
        warm_start=[space.decode(forbidden_row)],
        noisy=True,
        max_evals=150,
    )
    assert np.array_equal(objective.rows[0], start_row)
    assert objective.score_row(space.encode(result.x)) > objective.score_row(start_row) - 0.1


@each_case
def test_deap_individuals_hold_the_genes(strategy_type, space, toolbox_for):
    objective, strategy = Objective(space), strategy_type(space, seed=1)
    container = "set" if space is SPACES["subset"] else "list"
    toolbox = toolbox_for(strategy, lambda genes: (objective(space.decode(genes)),), container)
    algorithms.eaGenerateUpdate(toolbox, 2, verbose=False)
    assert strategy.best.value == max(map(objective.score_row, objective.rows))


@pytest.mark.parametrize("strategy_type", [AutoEDA, PBIL])
def test_workers_give_the_serial_run(strategy_type):
    space = SPACES["blocks"]
    serial, parallel = (
        maximize(
            Objective(space), strategy_type(space, seed=1), max_evals=80, workers=workers
        ).history.to_batch()
        for workers in (1, 2)
    )
    order = parallel.trial_ids.argsort()
    assert np.array_equal(serial.genes, parallel.genes[order])
    assert np.array_equal(serial.values, parallel.values[order])
    assert len(set(parallel.workers.tolist()) - set(serial.workers.tolist())) >= 1


@pytest.mark.parametrize(
    "variables",
    [
        Real(2, 2),
        Permutation(1),
        Permutation(2),
        Subset(4, 4),
        Subset(5, 2),
        Integer(0, 1, size=5),
        [Permutation(3), Permutation(3), Real(1, 1)],
        [Subset(4, 2), Integer(0, 40, step=5), Subset(2, 0)],
        {"a": Choice([1, 2, 3]), "b": Choice([1, 2], size=3, active_if={"a": [1, 2]})},
        {
            "a": Binary(),
            "b": Permutation(4, active_if={"a": [1]}),
            "c": Subset(4, active_if={"a": [0]}),
        },
        {"a": Choice([0]), "b": Real(0, 1, step=0.1, active_if={"a": [0]}), "c": Binary(2)},
    ],
    ids=repr,
)
def test_the_default_search_tries_each_candidate_of_a_small_space(variables):
    space = Space(variables)
    objective = Objective(space)
    result = maximize(objective, space, max_evals=1000, seed=1)
    assert result.reason == "exhausted"
    assert len(set(map(bytes, objective.rows))) == space.cardinality
    # The others are probes for noise, and at most one batch of padding.
    assert result.evaluations <= space.cardinality + 12
