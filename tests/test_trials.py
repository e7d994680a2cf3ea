"""`ask_trials`, `tell_trials` and `cancel_trials` in any order."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from threadpoolctl import threadpool_info, threadpool_limits

from deap_cmla import PBIL, AutoEDA, Choice, Constrained, Real, Space, checkpoint, minimize

SPACE = Space([Choice([0, 1, 2], size=2), Choice([0, 1], size=3)])


def compute_loss(genes):
    return float(np.sin(np.asarray(genes) @ np.arange(1, 6)))


class TrialMachine(RuleBasedStateMachine):
    """Compares a strategy with a model of its trials: pending, told or cancelled."""

    def __init__(self, kind, path):
        super().__init__()
        self.create_strategy = lambda: kind(SPACE, seed=1).configure(direction="minimize")
        self.strategy, self.path = self.create_strategy(), path
        self.pending, self.finished, self.requeued = {}, {}, set()

    def draw_pending_ids(self, data):
        ids = st.sampled_from(sorted(self.pending))
        return data.draw(st.lists(ids, min_size=1, unique=True) | st.permutations([*self.pending]))

    @rule(count=st.sampled_from([1, 3, 50, None]))
    def ask(self, count):
        trials = self.strategy.ask_trials(count)
        assert 1 <= len(trials) <= (count or len(trials))
        for trial_id, genes in zip(trials.trial_ids.tolist(), trials.genes.tolist(), strict=True):
            assert trial_id not in self.finished
            assert trial_id not in self.pending or trial_id in self.requeued
            assert self.pending.setdefault(trial_id, genes) == genes
            self.requeued.discard(trial_id)

    @precondition(lambda self: self.pending)
    @rule(data=st.data(), state=st.sampled_from(["complete", "complete", "failed", "cancelled"]))
    def finish(self, data, state):
        ids = self.draw_pending_ids(data)
        if state == "cancelled":
            self.strategy.cancel_trials(ids)
        else:
            losses = [compute_loss(self.pending[i]) for i in ids]
            self.strategy.tell_trials(
                ids, losses if state == "complete" else [OSError()] * len(ids)
            )
        self.finished |= {i: (state, self.pending.pop(i)) for i in ids}
        self.requeued -= set(ids)

    @precondition(lambda self: self.pending)
    @rule(data=st.data())
    def tell_an_invalid_id(self, data):
        ids = self.draw_pending_ids(data)
        invalid = [(-1, "unknown"), (10**9, "unknown"), (ids[0], "more than once")]
        invalid += [(trial_id, "stale") for trial_id in list(self.finished)[-1:]]
        trial_id, cause = data.draw(st.sampled_from(invalid))
        with pytest.raises(ValueError, match=cause):
            self.strategy.tell_trials([*ids, trial_id], [-9] * (len(ids) + 1))

    @rule()
    def save_and_load(self):
        checkpoint.save(self.strategy, self.path)
        self.strategy = checkpoint.load(self.path, self.create_strategy())
        self.requeued = set(self.pending)

    @invariant()
    def check_history(self):
        strategy, trials = self.strategy, self.strategy.history.to_batch()
        rows = zip(trials.states, trials.genes.tolist(), strict=True)
        assert dict(zip(trials.trial_ids, rows, strict=True)) == self.finished
        assert len(trials) == len(self.finished)
        assert strategy.pending_count == len(self.pending) - len(self.requeued)
        assert strategy.evaluations == np.count_nonzero(trials.states != "cancelled")
        losses = [
            compute_loss(genes) for state, genes in self.finished.values() if state == "complete"
        ]
        assert trials.values[trials.states == "complete", 0].tolist() == losses
        assert (strategy.best and strategy.best.value) == min(losses, default=None)


def test_no_trial_is_lost_or_counted_twice(kind):
    with tempfile.TemporaryDirectory() as directory:
        run_state_machine_as_test(
            lambda: TrialMachine(kind, Path(directory, "run.ckpt")),
            settings=settings(max_examples=8, stateful_step_count=25),
        )


def test_a_strategy_learns_while_trials_are_pending(kind):
    strategy, rng, pending = kind(12, seed=1), np.random.default_rng(0), []
    while strategy.generation < 4 or strategy.best.value < 12:
        assert strategy.evaluations < 3000
        while len(pending) < 8:
            trials = strategy.ask_trials(1)
            pending.append((trials.trial_ids[0], trials.candidates[0].sum()))
        strategy.tell_trials(*pending.pop(rng.integers(8)))


@pytest.mark.parametrize("space", [30, Real(0, 1, size=3)])
def test_the_default_strategy_does_not_repeat_a_pending_candidate(space):
    strategy = AutoEDA(space, seed=1)
    genes = np.vstack([strategy.ask_trials(5).genes for _ in range(60)])
    assert len(np.unique(genes, axis=0)) == len(genes) == strategy.pending_count


def test_the_direction_applies_to_every_way_of_telling():
    by_id, by_position = (PBIL(20, seed=1).configure(direction="minimize") for _ in range(2))
    for _ in range(30):
        trials = by_id.ask_trials()
        by_id.tell_trials(trials.trial_ids, trials.genes.sum(axis=1))
        by_position.tell(by_position.ask().sum(axis=1))
    assert by_id.best.value == by_position.best.value == 0
    with pytest.raises(ValueError, match="contradict the direction"):
        by_id.configure(direction="maximize")


def test_without_a_direction_tell_maximises_after_minimize_too():
    minimize(np.sum, strategy := PBIL(20, seed=1), max_generations=1)
    for _ in range(30):
        strategy.tell(-strategy.ask().sum(axis=1))
    assert strategy.best.value == 0


def test_directions_may_differ_by_objective():
    strategy = PBIL(10, seed=1).configure(direction=["maximize", "minimize"])
    result = minimize(lambda x: (x[:5].sum(), x[5:].sum()), strategy, target=(5, 0), max_evals=2000)
    assert (result.reason, result.value) == ("target", (5, 0))


def test_any_result_of_an_objective_can_be_told():
    strategy = PBIL(5, seed=1)
    values = [1, Constrained(9, 2), {"value": 3, "note": "x"}, ValueError("bad")]
    strategy.tell_trials(strategy.ask_trials(4).trial_ids, values, constraints=[0, 1, 0, 0])
    frame = strategy.history.to_dataframe()
    assert frame["violation"].tolist() == [0, 3, 0, np.inf]
    assert frame["state"].tolist() == ["complete"] * 3 + ["failed"]
    assert (frame["note"][2], frame["error"][3], strategy.best.value) == ("x", "ValueError: bad", 3)


@pytest.mark.parametrize(
    ("trial_ids", "values", "cause"),
    [
        ([0.5], [1], "trial_ids must be integers"),
        ([0, 1], [1], "for each of 2 candidates"),
        ([0, 1], [1, None], "scores must be numbers"),
        ([1, 2], [1, 1], "trial ID 2 is unknown"),
    ],
)
def test_bad_arguments_change_nothing(trial_ids, values, cause):
    strategy = PBIL(5, seed=1)
    strategy.ask_trials(2)
    with pytest.raises((TypeError, ValueError), match=cause):
        strategy.tell_trials(trial_ids, values)
    assert (strategy.pending_count, strategy.evaluations, strategy.best) == (2, 0, None)


def test_blas_has_one_thread_in_the_search_and_all_in_the_objective(monkeypatch):
    def get_thread_counts():
        return {info["num_threads"] for info in threadpool_info() if "numpy" in info["filepath"]}

    strategy, in_search = AutoEDA(10, seed=1), []
    update_model = strategy._emitter.update_model
    monkeypatch.setattr(
        strategy._emitter,
        "update_model",
        lambda *arguments: in_search.append(get_thread_counts()) or update_model(*arguments),
    )
    with threadpool_limits(2):
        result = minimize(lambda x: min(get_thread_counts()), strategy, max_evals=20)
    assert (in_search[0], result.value) == ({1}, 2)
