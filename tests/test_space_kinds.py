"""Permutations, subsets, steps and conditions, against brute force."""

import io
import itertools
import math
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deap_cmla import Binary, Choice, Integer, Permutation, Real, Space, Subset
from deap_cmla.distributions.unit_cube import UnitCube

# Each entry builds a variable from its condition, and lists the variable's values.
SCALAR_KINDS = [
    (lambda **k: Binary(**k), [0, 1]),
    (lambda **k: Choice(["a", None, "c"], **k), ["a", None, "c"]),
    (lambda **k: Integer(-2, 5, step=3, **k), [-2, 1, 4]),
    (lambda **k: Integer(1, 3, log=True, **k), [1, 2, 3]),
    (lambda **k: Real(0.1, 0.3, step=0.1, **k), [0.1, 0.2, 0.3]),
    (lambda **k: Real(2.5, 2.5, **k), [2.5]),
]
COLLECTION_KINDS = [
    (lambda **k: Binary(2, **k), list(itertools.product([0, 1], repeat=2))),
    (lambda **k: Permutation(3, **k), list(itertools.permutations(range(3)))),
    (lambda **k: Permutation(["a, b", None], **k), [("a, b", None), (None, "a, b")]),
    (lambda **k: Subset(4, 3, **k), list(itertools.combinations(range(4), 3))),
    (lambda **k: Subset(["p", "q"], max_size=1, **k), [(), ("p",), ("q",)]),
]
TUNING = Space(
    {
        "degree": Integer(2, 5, active_if={"kernel": ["poly"]}),
        "model": Choice(["tree", "svm"]),
        "kernel": Choice(["rbf", "poly"], active_if={"model": "svm"}),
    }
)


def to_hashable(values):
    def convert(value):
        return tuple(np.array(value, object).tolist()) if np.ndim(value) else value

    return frozenset((name, convert(value)) for name, value in values.items())


@st.composite
def spaces_with_candidates(draw):
    """A conditional space in shuffled order, and the set of its candidates."""
    variables, parent_values, candidates = {}, {}, [{}]
    for name in "abcd"[: draw(st.integers(1, 4))]:
        kind = draw(st.sampled_from(SCALAR_KINDS + COLLECTION_KINDS))
        condition = {
            parent: draw(st.lists(st.sampled_from(values), min_size=1, max_size=2))
            for parent, values in parent_values.items()
            if draw(st.booleans())
        }
        variables[name] = kind[0](active_if=condition)
        if kind in SCALAR_KINDS:
            parent_values[name] = kind[1]
        candidates = [
            x | extension
            for x in candidates
            for extension in (
                [{name: value} for value in kind[1]]
                if all(parent in x and x[parent] in condition[parent] for parent in condition)
                else [{}]
            )
        ]
    shuffled = draw(st.permutations(list(variables.items())))
    return Space(dict(shuffled)), set(map(to_hashable, candidates))


@settings(max_examples=60)
@given(spaces_with_candidates())
def test_enumeration_sampling_and_tables_agree_with_brute_force(case):
    space, expected = case
    assert space.cardinality == len(expected)
    middle = len(expected) // 2
    rows = np.vstack([space.enumerate_rows(0, middle), space.enumerate_rows(middle, len(expected))])
    candidates = list(space.decode_rows(rows))
    assert set(map(to_hashable, candidates)) == expected
    assert space.encode_rows(candidates).astype(space.dtype).tobytes() == rows.tobytes()

    rng = np.random.default_rng(0)
    samples = space.sample_uniform(rng, 20)
    neighbors = space.sample_neighbors(rng, samples)
    assert {*map(bytes, samples), *map(bytes, neighbors)} <= set(map(bytes, rows))
    assert (neighbors != samples).any(axis=1).all() or len(expected) == 1

    frame = pd.DataFrame(space.to_table(samples[:5])).assign(value=0)
    for table in frame, pd.read_csv(io.StringIO(frame.to_csv(index=False))):
        parsed = [space.from_table_row(row) for row in table.to_dict("records")]
        assert space.encode_rows(parsed).tolist() == samples[:5].tolist()


@pytest.mark.parametrize(
    "variable", [Permutation(4), Subset(5, min_size=1, max_size=3), Real(0, 1, step=0.25)]
)
def test_samples_are_uniform(variable):
    space = Space(variable)
    counts = Counter(map(bytes, space.sample_uniform(np.random.default_rng(0), 20_000)))
    assert list(counts.values()) == pytest.approx(
        [20_000 / len(counts)] * space.cardinality, rel=0.15
    )


def test_permutation_neighbors_are_the_swaps_insertions_and_reversals():
    expected, identity = set(), list(range(5))
    for i, j in itertools.permutations(identity, 2):
        swapped, inserted = identity.copy(), identity.copy()
        swapped[i], swapped[j] = j, i
        inserted.insert(j, inserted.pop(i))
        low, high = min(i, j), max(i, j) + 1
        reversal = identity[:low] + identity[low:high][::-1] + identity[high:]
        expected |= {tuple(swapped), tuple(inserted), tuple(reversal)}
    rows = np.tile(np.uint8(identity), (1000, 1))
    neighbors = Space(Permutation(5)).sample_neighbors(np.random.default_rng(0), rows)
    assert set(map(tuple, neighbors.tolist())) == expected


def test_a_log_integer_gives_every_decade_its_share():
    space = Space(Integer(10, 99_999, log=True))
    rng = np.random.default_rng(0)
    from_cube = UnitCube(space, np.arange(1)).to_genes(rng.random((20_000, 1)))
    for rows in space.sample_uniform(rng, 20_000), from_cube:
        shares = np.histogram(np.log10(rows), np.arange(1, 6) - 1e-9)[0] / len(rows)
        assert shares == pytest.approx([0.25] * 4, abs=0.02)


@pytest.mark.parametrize(("create_variable", "values"), SCALAR_KINDS[2:])
def test_the_unit_cube_maps_onto_exactly_the_values(create_variable, values):
    cube = UnitCube(Space(create_variable()), np.arange(1))
    genes = cube.to_genes(np.linspace(0, 1, 50)[:, None])
    assert np.unique(genes).tolist() == values
    assert cube.to_genes(cube.to_unit(genes)).tolist() == genes.tolist()


def test_values_have_the_documented_types():
    space = Space([Permutation(3), Permutation(["a", "b"]), Subset(4, 2), Subset(["p", "q"], 1)])
    tour, order, indices, items = space.decode([2, 0, 1, 1, 0, 0, 1, 0, 1, 0, 1])
    assert (tour.dtype, tour.tolist(), order) == (np.int64, [2, 0, 1], ["b", "a"])
    assert (indices.dtype, indices.tolist(), items) == (np.int64, [1, 3], ["q"])
    assert Space(Subset(5, 2)).decode({4, 0}).tolist() == [0, 4]
    assert Space(Subset(5, 2)).encode({4, 0}).tolist() == [1, 0, 0, 0, 1]


def test_rounding_errors_of_a_real_step_are_corrected():
    space = Space(Real(0, 0.3, step=0.1))
    assert space.encode(0.1 + 0.2).tolist() == [0.3]
    assert space.decode(np.float32([0.2])) == 0.2
    assert Space(Real(0, 1, step=1 / 3)).cardinality == Space(Real(0, 1, step=0.3)).cardinality == 4


def test_inactive_variables_are_absent_and_do_not_distinguish_candidates():
    assert TUNING.decode([4, 0, 1]) == {"model": "tree"}
    assert TUNING.encode({"model": "tree", "kernel": "poly", "degree": 4}).tolist() == [2, 0, 0]
    mask = TUNING.compute_active_mask(np.array([[4, 0, 1], [4, 1, 0], [4, 1, 1]]))
    assert mask.tolist() == [[False, True, False], [False, True, True], [True, True, True]]


def test_large_spaces_are_counted_quickly():
    switches = {f"on{i}": Binary() for i in range(30)}
    children = {f"bit{i}": Binary(active_if={f"on{i}": [1]}) for i in range(30)}
    assert Space(switches | children).cardinality == 3**30
    space = Space(Subset(10_000, 9_998))
    assert space.cardinality == math.comb(10_000, 2)
    assert space.enumerate_rows(space.cardinality - 2, space.cardinality).sum() == 2 * 9_998
    assert Space(Subset(10**6)).cardinality == Space(Permutation(21)).cardinality == math.inf


def test_table_columns_are_named_by_the_form_of_the_space():
    def list_columns(variables):
        return list((space := Space(variables)).to_table(space.enumerate_rows(0, 1)))

    assert list_columns(2) == ["x[0]", "x[1]"]
    assert list_columns([Binary(), Binary(2), Subset(3)]) == ["x[0]", "x[1][0]", "x[1][1]", "x[2]"]
    assert list_columns({"a": Binary(1), "a[0]": Binary()}) == ["a[0]", "a[0]_"]


@pytest.mark.parametrize(
    "values",
    [
        ["1", "02"],
        ["true", "false"],
        ["NA", "b"],
        [(1, 2), [3], len],
        [0.1 + 0.2, 1e-9 / 3],
        [1, None],
    ],
)
def test_choices_survive_a_csv_round_trip(values):
    space = pickle.loads(pickle.dumps(Space(Choice(values))))
    frame = pd.DataFrame(space.to_table(space.enumerate_rows(0, len(values)))).assign(value=0)
    table = pd.read_csv(io.StringIO(frame.to_csv(index=False)))
    assert [space.from_table_row(row) for row in table.to_dict("records")] == values


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: Permutation(0), "items.*got 0"),
        (lambda: Permutation(["a", "a"]), "items must be distinct"),
        (lambda: Subset(5, 6), "size.*0 to 5, got 6"),
        (lambda: Subset(5, 2, max_size=3), "size excludes"),
        (lambda: Subset(5, min_size=3, max_size=2), "max_size.*3 to 5, got 2"),
        (lambda: Integer(0, 9, log=True), "low.*from 1"),
        (lambda: Integer(1, 9, log=True, step=2), "exclude each other"),
        (lambda: Integer(0, 9, step=0), "step"),
        (lambda: Real(0, 1, step=-1), "step"),
        (lambda: Real(0, 1, step=1e-20), "step.*at least"),
        (lambda: Choice([Real(0, 1), 2]), "must not contain a variable.*active_if"),
        (lambda: Choice([Space(2)]), "must not contain a variable"),
        (lambda: Choice([("svm", {"c": Real(0, 1)})]), "must not contain a variable"),
        (lambda: Binary(active_if="model"), "active_if must be a dict"),
        (lambda: Binary(active_if={"a": []}), r"active_if\['a'\]"),
        (lambda: Space([Binary(), Binary(active_if={0: [1]})]), "needs a dict"),
        (lambda: Space({"a": Binary(active_if={"b": [1]})}), "unknown variable 'b'"),
        (lambda: Space({"a": Binary(active_if={"a": [1]})}), "cycle: 'a' -> 'a'"),
        (lambda: Space({"a": Binary(), "b": Binary(active_if={"a": [2]})}), "of 'b'.*got 2"),
        (lambda: Space({"a": Choice([1]), "b": Binary(active_if={"a": "x"})}), "got 'x'"),
        (lambda: Space({"a": Real(0, 1), "b": Binary(active_if={"a": [0]})}), "must name a single"),
        (lambda: Space(Permutation(3)).encode([0, 1, 1]), r"permutation.*got \[0, 1, 1\]"),
        (lambda: Space(Permutation(3)).encode([0, 1]), r"Permutation\(3\), got \[0, 1\]"),
        (lambda: Space(Permutation(["a"])).encode(["b"]), r"got \['b'\]"),
        (lambda: Space(Subset(5, 2)).encode([0, 1, 2]), "2 items, got 3"),
        (lambda: Space(Subset(5, 2)).encode([1, 1]), "distinct"),
        (lambda: Space(Subset(5, 2)).encode([-1, 1]), r"got \[-1, 1\]"),
        (lambda: Space(Integer(0, 10, step=5)).encode(3), "step=5.*got 3"),
        (lambda: Space(Real(0, 1, step=0.1)).encode(0.25), "step=0.1.*got 0.25"),
        (lambda: TUNING.encode({"model": "svm"}), "lacks 'kernel'"),
        (lambda: TUNING.from_table_row({"model": "svm"}), "no column 'kernel'"),
    ],
)
def test_errors_name_the_cause(action, message):
    with pytest.raises((TypeError, ValueError), match=message):
        action()
