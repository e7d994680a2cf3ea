"""The search by blocks in mixed spaces."""

import numpy as np
import pytest

from deap_cmla import (
    AutoEDA,
    Binary,
    Choice,
    Constrained,
    Integer,
    Permutation,
    Real,
    Space,
    Subset,
    maximize,
)
from deap_cmla.distributions.gaussian import Normal
from deap_cmla.emitters.base import SearchContext
from deap_cmla.emitters.blocks import partition_space
from deap_cmla.emitters.blocks.block import Anchor, shows_interaction
from deap_cmla.emitters.factory import create_emitter

MASK = np.random.default_rng(0).integers(2, size=60)
MIXED = Space({"bits": Binary(60), "reals": Real(0, 1, size=2)})


def count_leading_matches(bits):
    return int((bits == MASK).cumprod().sum())


def compute_sphere(reals):
    return float(((reals - 0.3) ** 2).sum())


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ([Binary(5), Choice([1, 2, 3]), Real(0, 1)], [("numeric", 7)]),
        ([Binary(50), Integer(0, 1), Real(1, 1)], [("discrete", 51)]),
        ([Binary(50), Choice([1, 2, 3]), Real(0, 1)], [("discrete", 50), ("numeric", 2)]),
        ([Integer(0, 2, size=50), Integer(0, 9)], [("discrete", 50), ("numeric", 1)]),
        (
            [Permutation(4), Subset(5), Binary()],
            [("permutation", 4), ("subset", 5), ("discrete", 1)],
        ),
        (
            {"on": Binary(), "a": Binary(50, active_if={"on": 1}), "b": Binary(40)},
            [("discrete", 50), ("discrete", 40), ("discrete", 1)],
        ),
    ],
)
def test_spaces_are_partitioned_by_kind(variables, expected):
    blocks = partition_space(Space(variables))
    assert [(block.kind, block.subspace.size) for block in blocks] == expected


@pytest.mark.parametrize("extra", [Real(0, 1), Integer(0, 1), Permutation(5)], ids=repr)
def test_an_unused_variable_does_not_disable_the_discrete_search(extra):
    result = maximize(
        lambda x: count_leading_matches(x[0]),
        [Binary(60), extra],
        target=60,
        max_evals=1500,
        seed=1,
    )
    assert result.value == 60


@pytest.mark.parametrize("pending_count", [0, 6])
def test_a_separable_objective_restarts_no_emitter_and_repeats_no_row(pending_count):
    context = SearchContext(MIXED, np.random.default_rng(1), 8)
    emitter, pending, rows, scores = create_emitter(context), [], [], [-np.inf]
    while max(scores) < 60 - 1e-6:
        pending.append(emitter.propose(8))
        if len(pending) > pending_count:
            proposal = pending.pop(len(rows) % len(pending))
            rows += map(bytes, proposal.rows)
            new_scores = [
                count_leading_matches(row[:60]) - compute_sphere(row[60:]) for row in proposal.rows
            ]
            scores += new_scores
            emitter.update_model(
                proposal, proposal.rows, np.column_stack([np.zeros(len(new_scores)), new_scores])
            )
        assert len(rows) < 6000
    assert len(set(rows)) == len(rows) <= len(context.index)
    assert [block.emitter_id for block in emitter.blocks] == [1, 1, 1]


def test_reals_follow_an_optimum_that_the_other_block_moves():
    def objective(x):
        error_count = np.count_nonzero(x["order"] != np.arange(8))
        return -error_count - 3 * (x["real"] - 0.1 - error_count / 10) ** 2

    space = Space({"order": Permutation(8), "real": Real(0, 1)})
    assert maximize(objective, space, target=-1e-8, max_evals=3000, seed=1).value >= -1e-8


def test_a_branch_that_starts_worse_is_still_optimised():
    space = Space(
        {
            "kind": Choice(["fixed", "sorted"]),
            "order": Permutation(12, active_if={"kind": "sorted"}),
        }
    )

    def objective(x):
        return 10.5 if x["kind"] == "fixed" else np.count_nonzero(x["order"] == np.arange(12))

    assert maximize(objective, space, target=12, max_evals=2000, seed=1).value == 12


def test_blocks_reach_feasibility_together():
    def objective(x):
        excesses = [np.count_nonzero(x["bits"] != MASK) - 5, compute_sphere(x["reals"]) - 1e-3]
        return Constrained(np.count_nonzero(x["bits"] != MASK), excesses)

    result = maximize(objective, MIXED, target=5, max_evals=2000, seed=1)
    assert (result.feasible, result.value) == (True, 5)


def test_blocks_converge_under_noise():
    def objective(x):
        return np.count_nonzero(x["bits"] == MASK) - 30 * compute_sphere(x["reals"])

    rng = np.random.default_rng(1)
    result = maximize(lambda x: objective(x) + rng.normal(), MIXED, max_evals=4000, seed=1)
    assert objective(result.x) > 57


def test_every_block_continues_from_a_warm_start():
    start = {"bits": MASK, "reals": [0.3, 0.4]}
    result = maximize(
        lambda x: count_leading_matches(x["bits"]) - compute_sphere(x["reals"]),
        MIXED,
        warm_start=[start],
        target=60 - 1e-5,
        max_evals=400,
        seed=1,
    )
    assert result.value > 60 - 1e-5


def test_short_integers_have_normal_marginals():
    strategy = AutoEDA([Integer(10, 20, step=5, size=30), Real(4, 4), Binary()], seed=1)
    maximize(lambda x: x[0].sum(), strategy, max_evals=600)
    first, *_, constant, bit = strategy.marginals
    assert first.mean == pytest.approx(20, abs=0.5)
    assert (constant, len(bit)) == (Normal(4, 0), 2)


def test_rebasing_keeps_differences_and_feasibility():
    anchor = Anchor(MASK, np.array([-1.0, 10]), np.array([-4.0, 3]))
    fitness = np.array([[-2, 12], [0, 5], [-3, -np.inf], [np.nan, np.nan]])
    expected = np.array([[-5, 5], [0, 5], [-6, -np.inf], [np.nan, np.nan]])
    np.testing.assert_array_equal(anchor.rebase(fitness), expected)
    assert not shows_interaction(anchor, expected, expected + 1e-15)
    assert shows_interaction(anchor, expected, expected + np.arange(2))
