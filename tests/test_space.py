"""Variables and spaces: from genes to a user's values and back."""

import math
import pickle
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deap_cmla import PBIL, Binary, Choice, Integer, Real, Space

SIZES = st.none() | st.integers(1, 3)
ODD_VALUES = [None, "", "a", 0, 1, 1.0, True, (1, 2), [1], {"a": 1}, len, 2**70, -1, 2**63 + 1]
VARIABLES = st.one_of(
    st.builds(Binary, SIZES),
    st.builds(Choice, st.lists(st.sampled_from(ODD_VALUES), min_size=1, unique_by=id), size=SIZES),
    st.builds(Integer, st.integers(-(2**52), 0), st.integers(0, 2**52), size=SIZES),
    st.builds(Real, st.floats(-1e300, 0), st.floats(1e-300, 1e300), size=SIZES),
    st.builds(Real, st.floats(1e-300, 1), st.floats(1.1, 1e300), log=st.just(True), size=SIZES),
)
SPACES = st.builds(
    Space,
    VARIABLES
    | st.lists(VARIABLES, min_size=1, max_size=4)
    | st.dictionaries(st.text(max_size=2), VARIABLES, min_size=1, max_size=4),
)
MIXED = Space({"depth": Integer(1, 9), "kind": Choice(["a", None]), "rate": Real(0, 1, size=2)})


@pytest.mark.filterwarnings("error")
@given(SPACES)
def test_samples_are_within_bounds_and_encode_undoes_decode(space):
    strategy = PBIL(space, lambda_=8, seed=1)
    for _ in range(3):
        rows = strategy.ask()
        assert ((space.low <= rows) & (rows <= space.high)).all()
        assert [space.encode(space.decode(row)).tolist() for row in rows] == rows.tolist()
        strategy.tell(rows[:, 0])


def test_values_have_plain_types_and_the_form_of_the_space():
    values = MIXED.decode([3.0, 1.0, 0.25, 0.5])
    assert (type(values["depth"]), values["kind"]) == (int, None)
    assert values["rate"].tolist() == [0.25, 0.5]
    assert Space([Binary(), Choice(["a", "b"], size=2)]).decode([1, 1, 0]) == [1, ["b", "a"]]
    assert Space(Real(0, 1)).decode([0.5]) == 0.5
    assert Space(3).decode([1, 0, 1]).dtype == np.int64


def test_columns_for_a_vectorised_objective():
    columns = MIXED.decode_columns(np.array([[3, 0, 0.1, 0.2], [4, 1, 0.3, 0.4]]))
    assert {name: column.tolist() for name, column in columns.items()} == {
        "depth": [3, 4],
        "kind": ["a", None],
        "rate": [[0.1, 0.2], [0.3, 0.4]],
    }


@pytest.mark.parametrize("values", [[2**63 + 1, -1], [1, 2.5], ["a\0", "b"], [(1, 2), (3, 4)]])
def test_columns_keep_choices_exact(values):
    assert Space(Choice(values)).decode_columns(np.array([[0], [1]])).tolist() == values


def test_equal_choices_of_different_types_stay_apart():
    space = Space(Choice([1, 1.0, True, np.arange(2), [0, 2]], size=5))
    for copy in space, pickle.loads(pickle.dumps(space)):
        assert copy.encode([True, 1.0, np.int64(1), [0, 2], np.arange(2)]).tolist() == [
            2,
            1,
            0,
            4,
            3,
        ]


def test_a_log_scale_gives_every_decade_its_share():
    rows = PBIL(Real(1e-4, 1, log=True), lambda_=20_000, seed=1).ask()
    shares = np.histogram(np.log10(rows), range(-4, 1))[0] / len(rows)
    assert shares == pytest.approx([0.25] * 4, abs=0.02)


def test_cardinality():
    assert Space([Binary(3), Integer(1, 5), Choice([1, 2, 3])]).cardinality == 120
    assert MIXED.cardinality == Space(64).cardinality == math.inf


def test_the_description_holds_no_memory_address():
    assert repr(Choice([lambda: 0, object(), np.int64(3), {"b", "a"}])).endswith(
        "<lambda>, object, 3, {'a', 'b'}])"
    )


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: Binary(0), "size.*got 0"),
        (lambda: Choice([]), "1 to 1,000,000 values"),
        (lambda: Choice(range(10**12)), "1 to 1,000,000 values"),
        (lambda: Choice("abc"), "list.*got 'abc'"),
        (lambda: Choice({1, 2}), "list"),
        (lambda: Integer(5, 4), "high.*got 4"),
        (lambda: Integer(0.5, 4), "low.*got 0.5"),
        (lambda: Integer(0, 2**53), "high"),
        (lambda: Real(1, 0), "high.*at least 1, got 0"),
        (lambda: Real(0, math.inf), "high.*finite"),
        (lambda: Real(0, 10**400), "high.*finite"),
        (lambda: Real(-1e308, 1e308), "high - low"),
        (lambda: Real(0, 1, log=True), "low.*above 0, got 0"),
        (lambda: Space({}), "number of variables.*got 0"),
        (lambda: Space({"a": (0, 1)}), r"variable 'a'.*got \(0, 1\)"),
        (lambda: Space([Binary(10**7), Binary()]), "number of variables"),
        (lambda: MIXED.decode([1, 0]), "4 genes"),
        (lambda: MIXED.decode([1.5, 0, 0, 0]), "'depth'.*got 1.5"),
        (lambda: MIXED.decode([1, 0, 0, math.nan]), "'rate'.*got nan"),
        (lambda: MIXED.encode({"depth": 1}), "one value for each"),
        (lambda: MIXED.encode({"depth": 10, "kind": "a", "rate": [0, 0]}), "'depth'.*got 10"),
        (lambda: MIXED.encode({"depth": 1, "kind": "b", "rate": [0, 0]}), "'kind'.*got 'b'"),
        (lambda: MIXED.encode({"depth": 1, "kind": "a", "rate": 0}), "'rate' must be 2 numbers"),
    ],
)
def test_errors_name_the_cause(action, message):
    with pytest.raises((TypeError, ValueError), match=message):
        action()


@pytest.mark.parametrize(
    "wrap",
    [lambda f, k: (f, k), lambda f, k: [f, k], lambda f, k: {"f": f, "k": k}, partial],
)
def test_the_description_tells_apart_choices_that_hold_a_function(wrap):
    functions = [lambda k: k for _ in range(3)]
    first, same, other = (
        repr(Choice([wrap(f, k)])) for f, k in zip(functions, (1, 1, 2), strict=True)
    )
    assert first == same != other


def test_the_description_does_not_depend_on_the_order_of_a_nested_set():
    assert repr(Choice([{"on": ({0, 8},)}])) == repr(Choice([{"on": ({8, 0},)}]))


@pytest.mark.parametrize("values", [np.linspace(0, 1, 2), np.int8([100, 120])])
def test_choices_from_an_array_give_a_column_of_64_bit_numbers(values):
    column = Space(Choice(values)).decode_columns(np.array([[0], [1]]))
    assert column.dtype in (np.float64, np.int64)
    assert column.tolist() == values.tolist()


def test_a_dict_is_not_read_as_the_list_of_its_keys():
    assert Space([Integer(0, 5), Integer(0, 5)]).encode({0: 4, 1: 3}).tolist() == [4, 3]
