import array
import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deap_cmla.benchmarks import (
    Disguised,
    GraphColoring,
    Knapsack,
    LeadingOnes,
    LeadingOnesBlocks,
    MaxCut,
    MaxOnes,
    MaxSat,
    NKLandscape,
    Qubo,
    Trap,
    base,
)

SIZE = 6
ALL_ROWS = list(itertools.product((0, 1), repeat=SIZE))
EDGES = st.lists(st.tuples(st.integers(0, SIZE - 1), st.integers(0, SIZE - 1)), max_size=20)


def create_benchmarks(size=20):
    rng = np.random.default_rng(1)
    edges = rng.integers(size, size=(3 * size, 2))
    clauses = rng.integers(1, size + 1, (4 * size, 4)) * rng.choice([-1, 1], (4 * size, 4))
    clauses[:, -1] = 0
    return [
        MaxOnes(),
        LeadingOnes(),
        LeadingOnesBlocks(2),
        Trap(),
        NKLandscape(size, 3, seed=1),
        Knapsack(rng.random(size), rng.random(size), size / 4),
        MaxCut(size, edges, rng.normal(size=len(edges))),
        MaxSat(size, clauses.ravel()),
        MaxSat(size, clauses.ravel(), [np.inf, *rng.random(len(clauses) - 1)]),
        Qubo(rng.normal(size=(size, size))),
        GraphColoring(size, edges, 2),
        Disguised(Trap(), size, seed=1),
    ]


each_benchmark = pytest.mark.parametrize("problem", create_benchmarks(), ids=repr)
ROWS = np.random.default_rng(2).integers(2, size=(30, 20), dtype=np.uint8)
ROWS.flags.writeable = False


def assert_scores(problem, reference_score, rows=ALL_ROWS):
    assert problem.batch(rows).tolist() == pytest.approx(
        [reference_score(x) for x in rows], abs=1e-12
    )


def test_max_ones_and_leading_ones():
    assert_scores(MaxOnes(), sum)
    assert_scores(LeadingOnes(), lambda x: (*x, 0).index(0))


@pytest.mark.parametrize("b", [1, 2, 3, 6])
def test_blocks(b):
    def score_traps(x):
        counts = [sum(x[start : start + b]) for start in range(0, SIZE, b)]
        return sum(b if ones == b else b - 1 - ones for ones in counts)

    assert_scores(Trap(b), score_traps)
    assert_scores(  # Equation 7
        LeadingOnesBlocks(b), lambda x: sum(all(x[: b * i]) for i in range(1, SIZE // b + 1))
    )


@pytest.mark.parametrize("k", [0, 2, 5])
def test_nk_landscape(k):
    problem = NKLandscape(SIZE, k, seed=3)

    def reference_score(x):
        entries = [
            sum(x[j] << bit_index for bit_index, j in enumerate(row)) for row in problem.neighbors
        ]
        return sum(table[entry] for table, entry in zip(problem.tables, entries, strict=True)) / 6

    assert_scores(problem, reference_score)
    assert problem.neighbors[:, 0].tolist() == list(range(SIZE))
    assert all(len(set(row)) == k + 1 for row in problem.neighbors.tolist())


amounts = st.lists(st.integers(0, 10**12), min_size=SIZE, max_size=SIZE)


@given(amounts, amounts, st.integers(0, 10**12))
def test_knapsack(values, weights, capacity):
    def reference_score(x):
        excess = sum(itertools.compress(weights, x)) - capacity
        return -excess if excess > 0 else sum(itertools.compress(values, x))

    assert_scores(Knapsack(values, weights, capacity), reference_score)


def test_decimal_weights_that_fill_the_knapsack_fit():
    assert Knapsack([1, 2], [0.1, 0.2], 0.3)([1, 1]) == (3,)
    assert Knapsack([1, 2], [0.1, 0.2], 0.299999)([1, 1])[0] < 0


@given(EDGES, st.data())
def test_max_cut(edges, data):
    weights = [data.draw(st.integers(-(10**12), 10**12)) for _ in edges]
    assert_scores(
        MaxCut(SIZE, edges, weights),
        lambda x: sum(w for (u, v), w in zip(edges, weights, strict=True) if x[u] != x[v]),
    )


@given(st.lists(st.lists(st.integers(-SIZE, SIZE).filter(bool), max_size=5), max_size=12))
def test_max_sat(clauses):
    assert_scores(
        MaxSat(SIZE, [literal for clause in clauses for literal in (*clause, 0)]),
        lambda x: sum(any(x[abs(v) - 1] == (v > 0) for v in clause) for clause in clauses),
    )


@given(st.lists(st.lists(st.integers(-SIZE, SIZE).filter(bool), max_size=4), max_size=8), st.data())
def test_weighted_max_sat(clauses, data):
    weights = [data.draw(st.integers(0, 10**12) | st.just(np.inf)) for _ in clauses]

    def reference_score(x):
        is_satisfied = [any(x[abs(v) - 1] == (v > 0) for v in clause) for clause in clauses]
        satisfied = list(itertools.compress(weights, is_satisfied))
        violation_count = weights.count(np.inf) - satisfied.count(np.inf)
        return -violation_count or sum(weight for weight in satisfied if weight < np.inf)

    literals = [literal for clause in clauses for literal in (*clause, 0)]
    assert_scores(MaxSat(SIZE, literals, weights), reference_score)


@given(st.lists(st.integers(-(10**12), 10**12), min_size=SIZE**2, max_size=SIZE**2))
def test_qubo(entries):
    matrix = np.reshape(entries, (SIZE, SIZE))
    assert_scores(Qubo(matrix), lambda x: -(x @ matrix @ x))


@given(EDGES)
def test_graph_coloring(edges):
    rows = list(itertools.product(range(3), repeat=SIZE))[::7]
    assert_scores(
        GraphColoring(SIZE, edges, 3),
        lambda x: -len({frozenset((u, v)) for u, v in edges if u != v and x[u] == x[v]}),
        rows,
    )


@given(EDGES)
def test_the_default_colors_are_enough(edges):
    problem = GraphColoring(SIZE, edges)
    colorings = np.indices([problem.colors] * SIZE).reshape(SIZE, -1).T
    assert problem.batch(colorings).max() == 0


def test_disguise_moves_the_optimum_and_keeps_the_scores():
    plain, disguised = LeadingOnes(), Disguised(LeadingOnes(), SIZE, seed=1)
    assert sorted(disguised.batch(ALL_ROWS)) == sorted(plain.batch(ALL_ROWS))
    assert_scores(disguised, lambda x: plain(np.array(x)[disguised.order] ^ disguised.mask)[0])
    large = Disguised(MaxOnes(), 1000, seed=1)
    assert 400 < large([1] * 1000)[0] < 600
    assert (large.order != np.arange(1000)).mean() > 0.9


@pytest.mark.parametrize("size", [127, 128, 255, 256, 65_536])
@pytest.mark.parametrize("dtype", [np.int8, bool, np.float16])
def test_nothing_overflows(size, dtype):
    ones = np.ones(size, dtype)
    for problem in MaxOnes(), LeadingOnes(), Trap(size), Trap(1):
        assert problem(ones) == (size,)
    variables = np.arange(1, size + 1)
    assert MaxSat(size, [*variables, 0, *-variables, 0])(ones) == (1,)
    assert MaxSat(1, [1, 0] * size)(ones[:1]) == (size,)
    assert Knapsack(np.full(size, 100, np.int8), ones, size)(ones) == (100 * size,)
    star = [(0, vertex) for vertex in variables]
    assert GraphColoring(size + 1, star, 2)([1] * (size + 1)) == (-size,)
    assert MaxCut(size + 1, star)([1] + [0] * size) == (size,)


def test_more_colors_than_a_byte_holds():
    assert GraphColoring(2, [(0, 1)], 300).batch([[0, 256], [299, 299]]).tolist() == [0, -1]
    assert GraphColoring(2, [(0, 1)], 300)([0, 256]) == (0,)


@each_benchmark
def test_every_kind_of_input_gets_exactly_the_same_score(problem, monkeypatch):
    expected = problem.batch(ROWS).tolist()
    for dtype in bool, np.int8, np.int64, np.uint64, np.float32:
        assert problem.batch(ROWS.astype(dtype)).tolist() == expected
    assert problem.batch(np.asfortranarray(ROWS)).tolist() == expected
    assert problem.batch(ROWS[:0]).shape == (0,)
    for row, value in zip(ROWS, expected, strict=True):
        genes = row.tolist()
        floats, flags = list(map(float, genes)), list(row.astype(bool))
        for individual in row, genes, tuple(genes), floats, flags, array.array("i", genes):
            assert problem(individual) == (value,)
        assert type(problem(genes)[0]) in (int, float)
    monkeypatch.setattr(base, "MAX_TEMPORARY_SIZE", 150)
    assert problem.batch(ROWS).tolist() == expected


@each_benchmark
@pytest.mark.parametrize("gene", [2, -1, 0.5, 256, float("nan")])
def test_a_gene_outside_the_space_is_rejected(problem, gene):
    with pytest.raises(ValueError, match=f"from 0 to 1, got {gene}"):
        problem([0] * 19 + [gene])


@each_benchmark
def test_a_pickle_is_the_same_problem(problem):
    copy = pickle.loads(pickle.dumps(problem))
    assert copy.fingerprint == problem.fingerprint
    assert copy.batch(ROWS).tolist() == problem.batch(ROWS).tolist()


def test_fingerprints_distinguish_problems():
    problems = [
        *create_benchmarks(),
        Trap(2),
        NKLandscape(20, 3, seed=2),
        Disguised(Trap(), 20, seed=2),
        Disguised(Trap(4), 20, seed=1),
        Knapsack([1], [2], 3),
        Knapsack([2], [1], 3),
        Knapsack([1], [2], 4),
        GraphColoring(3, [(0, 1)], 2),
        GraphColoring(3, [(0, 1)], 3),
        GraphColoring(3, [(0, 2)], 3),
    ]
    assert len({problem.fingerprint for problem in problems}) == len(problems)
    assert [p.fingerprint for p in create_benchmarks()] == [p.fingerprint for p in problems[:12]]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: MaxCut(3, [])([0, 1]), "3 variables, got 2"),
        (lambda: Trap()([0] * 7), "multiple of block_size"),
        (lambda: MaxOnes()([]), "at least one variable"),
        (lambda: MaxOnes()([[0, 1]]), "flat sequence"),
        (lambda: MaxOnes()(["a"]), "genes must be numbers"),
        (lambda: MaxOnes().batch([0, 1]), "shape of rows"),
        (lambda: Trap(0), "block_size"),
        (lambda: NKLandscape(5, 5), "k must be"),
        (lambda: NKLandscape(100, 60), "at most"),
        (lambda: Disguised(Trap(), 7), "multiple of block_size"),
        (lambda: Disguised(MaxOnes()), "size must be"),
        (lambda: Disguised(GraphColoring(2, [], 3)), "over bits"),
        (lambda: Knapsack([1, 2], [1], 1), "number of weights"),
        (lambda: Knapsack([1], [-1], 1), "weights"),
        (lambda: Knapsack([2**62] * 2, [1, 1], 2), "total less than"),
        (lambda: MaxCut(2, [(0, 2)]), "from 0 to 1, got 2"),
        (lambda: MaxCut(3, [(0, 1, 2)]), "pairs"),
        (lambda: MaxCut(2, [(0, 1)], [np.nan]), "finite"),
        (lambda: MaxSat(2, [1, 2]), "ends with 0"),
        (lambda: MaxSat(1, [1, 0], [1, 2]), "number of weights"),
        (lambda: MaxSat(1, [1, 0], [-1]), "each of the weights"),
        (lambda: MaxSat(1, [1, 0], [np.nan]), "finite"),
        (lambda: Qubo([[1, 2]]), "shape of matrix"),
        (lambda: Qubo([[np.inf]]), "finite"),
        (lambda: GraphColoring(2, [], 1), "colors"),
        (lambda: GraphColoring(2, [], 2_000_000), "colors"),  # more than its space could hold
    ],
)
def test_errors_name_the_cause(action, message):
    with pytest.raises((TypeError, ValueError), match=message):
        action()


def test_a_million_genes_need_little_memory():
    size = 500
    dense = np.argwhere(np.tri(size, k=-1))
    long_and_many = [*range(1, size + 1), 0] + [1, -2, 0] * 100_000
    rows = np.ones((2000, size), np.uint8)
    for problem, value in [
        (MaxCut(size, dense), 0),
        (GraphColoring(size, dense, 2), -len(dense)),
        (MaxSat(size, long_and_many), 100_001),
    ]:
        tracemalloc.start()
        scores = problem.batch(rows)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (scores == value).all()
        assert peak < 40e6


@pytest.mark.parametrize(
    ("first", "equal", "different"),
    [
        ([[1, 2], [3]], [[1, 2], [3]], [[1], [2, 3]]),
        ({0, 8}, {8, 0}, {0, 9}),
        ([{0, 8}], [{8, 0}], [{0, 9}]),
        ({"a": {0, 8}}, {"a": {8, 0}}, {"b": {0, 8}}),
        (object(), object(), None),
        (np.random.default_rng(1), np.random.default_rng(1), None),
    ],
)
def test_a_custom_benchmark_is_identified_by_content_alone(first, equal, different):
    class CustomBenchmark(MaxOnes):
        def __init__(self, data):
            self.data = data

    assert (
        CustomBenchmark(first).fingerprint
        == CustomBenchmark(equal).fingerprint
        != CustomBenchmark(different).fingerprint
    )
