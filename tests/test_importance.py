import numpy as np
import pytest

from deap_cmla import AutoEDA, Binary, Choice, Integer, Permutation, Real, Space, Subset
from deap_cmla.trials.importance import compute_importances


def run_search(space, objective, trial_count=200):
    """The genes and scores of an adaptive run."""
    strategy, genes, scores = AutoEDA(space, seed=0), [], []
    while len(scores) < trial_count:
        rows = strategy.ask()
        values = [float(objective(space.decode(row))) for row in rows]
        strategy.tell(values)
        genes.extend(np.array(rows))
        scores.extend(values)
    return np.array(genes[:trial_count]), np.array(scores[:trial_count])


@pytest.mark.parametrize(
    ("variable", "objective"),
    [
        (Real(-5, 5, size=20), lambda a, b, c: -((a - 1) ** 2) - (b + 2) ** 2 - (c - 3) ** 2),
        (Real(-1, 1, size=20), lambda a, b, c: a * b * c),
        (Real(1e-6, 1, log=True, size=20), lambda *x: -np.abs(np.log10(x) + 3).sum()),
        (Integer(0, 20, size=20), lambda a, b, c: -abs(a - b) - abs(c - 4)),
        (Choice(range(4), size=20), lambda a, b, c: int(a == 2) + int(b == 1) * (1 + c % 2)),
        (Binary(20), lambda a, b, c: 3 * a + 2 * b + c),
        (Binary(20), lambda a, b, c: a ^ b ^ c),
    ],
    ids=["sphere", "product", "log", "integers", "choices", "bits", "parity"],
)
def test_three_relevant_variables_of_twenty_rank_first(variable, objective):
    space = Space(variable)
    shares = compute_importances(space, *run_search(space, lambda x: objective(x[3], x[11], x[17])))
    assert set(list(shares)[:3]) == {"x[3]", "x[11]", "x[17]"}
    assert sum(list(shares.values())[:3]) > 0.8
    assert sum(shares.values()) == pytest.approx(1)
    assert list(shares.values()) == sorted(shares.values(), reverse=True)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"rate": Real(0, 1), "on": Binary(2)}, ["rate", "on[0]", "on[1]"]),
        ([Real(0, 1), Binary(2)], ["x[0]", "x[1][0]", "x[1][1]"]),
        (Real(0, 1), ["x"]),
    ],
)
@pytest.mark.parametrize("row_count", [0, 1, 5])
def test_rows_without_variation_give_every_name_a_share_of_zero(variables, expected, row_count):
    space = Space(variables)
    genes = np.zeros((row_count, space.size))
    for scores in np.zeros(row_count), np.arange(row_count):
        assert compute_importances(space, genes, scores) == dict.fromkeys(expected, 0.0)


def test_only_the_order_of_the_scores_counts():
    genes = np.random.default_rng(0).random((40, 3))
    scores = genes @ [4, 1, 0]
    rescaled = np.where(scores == scores.min(), -np.inf, np.exp(50 * scores))
    space = Space(Real(0, 1, size=3))
    shares = compute_importances(space, genes, scores)
    assert list(shares) == ["x[0]", "x[1]", "x[2]"]
    assert shares == compute_importances(space, genes, rescaled)


@pytest.mark.parametrize("shape", [(1_000_000, 10), (300, 100_000)])
def test_large_histories_are_sampled_and_screened(shape):
    genes = np.random.default_rng(0).integers(0, 2, shape, dtype=np.uint8)
    shares = compute_importances(Space(shape[1]), genes, genes[:, -3:] @ [2.0, 2.0, 3.0])
    assert len(shares) == shape[1]
    assert set(list(shares)[:3]) == {f"x[{shape[1] - offset}]" for offset in (1, 2, 3)}


def test_a_conditional_variable_gets_no_credit_for_its_parent():
    space = Space(
        {
            "model": Choice(["tree", "svm"]),
            "depth": Integer(1, 20, active_if={"model": ["tree"]}),
            "gamma": Real(0, 1, active_if={"model": ["svm"]}),
            "rate": Real(0, 1),
            "unused": Real(0, 1, size=16),
        }
    )
    genes = space.sample_uniform(np.random.default_rng(0), 200)
    scores = [x["rate"] + (1 + x["gamma"] if "gamma" in x else 0) for x in space.decode_rows(genes)]
    shares = compute_importances(space, genes, np.array(scores))
    assert next(iter(shares)) == "model"
    assert set(list(shares)[1:3]) == {"rate", "gamma"}
    assert shares["depth"] < 0.01


@pytest.mark.parametrize("relevant", ["order", "team"])
def test_a_permutation_or_subset_has_one_share(relevant):
    space = Space({"order": Permutation(8), "team": Subset(12, 4), "rate": Real(0, 1)})
    genes = space.sample_uniform(np.random.default_rng(0), 200)
    scores = [x[relevant] @ np.arange(1, len(x[relevant]) + 1) for x in space.decode_rows(genes)]
    shares = compute_importances(space, genes, np.array(scores))
    assert shares.keys() == {"order", "team", "rate"}
    assert shares[relevant] > 0.9
