import bz2
import csv
import gzip
import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deap_cmla.benchmarks import (
    FileFormatError,
    GraphColoring,
    Knapsack,
    MaxCut,
    MaxSat,
    Qubo,
    from_file,
    problem_file,
)

SAMPLES = Path(__file__).parents[1] / "examples" / "data"
CANONICAL_FILES = {
    "3 10\n6 5\n4 4\n3 2\n": Knapsack([6, 4, 3], [5, 4, 2], 10),
    "3 2\n1 2 5\n3 2 -1.5\n": MaxCut(3, [(0, 1), (2, 1)], [5, -1.5]),
    "p cnf 3 2\n1 -2 0\n3 0\n": MaxSat(3, [1, -2, 0, 3, 0]),
    "2 2\n1 2 -3\n2 2 4\n": Qubo([[0, -3], [-3, 4]]),
    "p wcnf 2 2 10\n10 1 2 0\n3 -1 0\n": MaxSat(2, [1, 2, 0, -1, 0], [np.inf, 3]),
    "3 -1 0\nh 1 2 0\n": MaxSat(2, [-1, 0, 1, 2, 0], [3, np.inf]),
    "p edge 3 2\ne 1 2\ne 3 2\n": GraphColoring(3, [(0, 1), (1, 2)]),
}
FORMAT_VARIANTS = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "padding": lambda text: text.replace(" ", " \xa0 ").replace("\n", " \n  "),
    "empty lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "comments": lambda text: "c one\n%\n# två\n" + text.replace("\n", " # three\nc 4 0\n% 5\n"),
    "capitals": lambda text: ("c one\n" + text).upper(),
    "no last newline": str.rstrip,
}


@pytest.fixture(scope="module")
def write_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("readers") / "problem"

    def write(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def read_index(directory):
    with open(directory / "INDEX.tsv", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.mark.parametrize("text", CANONICAL_FILES)
@pytest.mark.parametrize("style", FORMAT_VARIANTS)
def test_formatting_variants_parse_identically(write_file, text, style):
    path, expected = write_file(FORMAT_VARIANTS[style](text)), CANONICAL_FILES[text]
    assert from_file(path).fingerprint == expected.fingerprint
    assert type(expected).from_file(str(path)).fingerprint == expected.fingerprint


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2\n9\n1 2\n3 4\n", Knapsack([1, 3], [2, 4], 9)),
        ("2 9\n1 2\n3 4\n1 0\n", Knapsack([1, 3], [2, 4], 9)),
        ("1 2.5\n1e3 0.25\n", Knapsack([1000], [0.25], 2.5)),
        ("p cnf 2 2\n1\n-2 0 2 0\n%\n0\n\n", MaxSat(2, [1, -2, 0, 2, 0])),
        ("p cnf 2 2\n1 0\n0\n", MaxSat(2, [1, 0, 0])),
        ("p cnf 4 3\n1 -2 4 0\n3 0 2\n-4\n", MaxSat(4, [1, -2, 4, 0, 3, 0, 2, -4, 0])),
        ("p edge 3 6\ne 2 1\ne 3 1\ne 3 2\n", GraphColoring(3, [(0, 1), (0, 2), (1, 2)])),
        ("p wcnf 2 2\n5 1 0\n0.5 -2\n", MaxSat(2, [1, 0, -2, 0], [5, 0.5])),
        (f"p wcnf 1 2 {2**64}\n{2**64} 1 0\n7 0\n", MaxSat(1, [1, 0, 0], [np.inf, 7])),
        ("2 2\n2 1 5\n1 1 1\n", Qubo([[1, 5], [5, 0]])),
        ("2 3\n1 2 5\n2 1 5\n1 1 1\n", Qubo([[1, 5], [5, 0]])),
        ("p cnf 2 0\n", MaxSat(2, [])),
        (b"c caf\xe9\np cnf 1 1\n1 0\n", MaxSat(1, [1, 0])),
        ("p col 2 3\nn 1 7\ne 1 2\ne 2 1\ne 2 2\n", GraphColoring(2, [(0, 1)])),
    ],
)
def test_format_variations_are_accepted(write_file, text, expected):
    assert from_file(write_file(text)).fingerprint == expected.fingerprint


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        ("", 1, "the file ends"),
        ("hello\n", 1, "supported formats are knapsack"),
        ("3 1\n1 2 1\n".encode("utf-16"), 1, "not UTF-8"),
        ("3 9\n1 2\n3 4\n", 3, "3 items, found 2"),
        ("1 9\n1 2\n3 4\n", 3, "end of the file"),
        ("1 9\n1 2\n1\n0\n", 4, "end of the file"),
        ("2 9\n1 2\n\n3\n", 4, "value weight"),
        ("2 9\n1 2\n3 -4\n", 3, "at least 0, got -4"),
        ("2 9\n1 2\n3 4,5\n", 3, "a number, got '4,5'"),
        ("1 -9\n1 2\n", 1, "capacity"),
        ("2 9\n8e15 1\n8e15 1\n", 3, "total"),
        ("99999999999 9\n1 2\n", 1, "number of items"),
        ("3 2\n1 2 1\n0 2 1\n", 3, "vertex from 1 to 3, got 0"),
        ("3 1\n1 2.5 1\n", 2, "got 2.5"),
        ("3 1\n1 2 nan\n", 2, "finite"),
        ("3 2\n1 2 1\n", 2, "2 edges, found 1"),
        ("3 1\n1 2 1\n2 3 1\n", 3, "end of the file"),
        ("3 99999999999\n1 2 1\n", 1, "number of edges"),
        ("c\np cnf 99999999999 1\n1 0\n", 2, "number of variables"),
        ("p sp 2 1\na 1 2 5\n", 1, "supported formats"),
        ("NAME: a280\nTYPE: TSP\n", 1, "supported formats"),
        ("%%MatrixMarket matrix\n2 2 1\n1 2 1\n", 2, "supported formats"),
        ("10\n50 111\n1 4 -39\n", 2, r"read as knapsack.*supported formats"),
        ("1 2 3 0\n2 -1 0\n", 2, "suffix .wcnf"),
        (gzip.compress(b"p cnf 1 1\n1 0\n", mtime=0), 1, "compressed file must end with"),
        ("2 3\n1 2 5\n2 1 4\n1 1 1\n", 1, "both the entries '1 2' and '2 1'"),
        ("p wcnf 1 2 9\n5 1 0\n", 2, "2 clauses, found 1"),
        ("p wcnf 1 1 9\n5 1 0\n5 1 0\n", 3, "end of the file"),
        ("p wcnf 1 1 9\n-5 1 0\n", 2, "weight of at least 0"),
        (f"p wcnf 1 1 {2**63}\n{2**63 - 1} 1 0\n", 2, "total less than"),
        ("h 1 0\n3 1 2\n", 2, "closed by 0, got 2"),
        ("h 1 0\n3\n", 2, "literals and 0"),
        ("h 1 0 2 0\n", 1, "one clause a line"),
        ("h 99999999999 0\n", 1, "a literal from"),
        ("p edge 3 4\ne 1 2\ne 2 1\n", 3, "4 edges, found 2"),
        ("p cnf 2 1\n1\n-3 0\n", 3, "literal from -2 to 2"),
        ("p cnf 2 3\n1 0\n2\n", 3, "3 clauses, found 2"),
        ("p cnf 2 2\n1 0\n%\n0\n", 4, "found 1"),
        ("p cnf 2 1\n1 0\n2 0\n", 3, "end of the file"),
        ("p edge 2 1\nx 1 2\n", 2, "an edge"),
        ("p edge 2 1\ne\n", 2, "vertex vertex"),
        ("p edge 2 1\ne 1 3\n", 2, "vertex from 1 to 2"),
        ("p edge 2 1\ne 1 2\ne 2 1\n", 3, "end of the file"),
    ],
)
def test_a_malformed_file_is_rejected_with_its_line_number(write_file, text, line, reason):
    path = write_file(text)
    with pytest.raises(FileFormatError, match=reason) as raised:
        from_file(path)
    assert str(pickle.loads(pickle.dumps(raised.value))).startswith(f"{path}, line {line}: ")


def test_each_reader_rejects_the_other_formats(write_file):
    for text, expected in CANONICAL_FILES.items():
        layout = MaxCut if isinstance(expected, Qubo) else type(expected)
        for cls in {Knapsack, MaxCut, MaxSat, GraphColoring} - {layout}:
            with pytest.raises(FileFormatError):
                cls.from_file(write_file(text))


def test_an_explicit_format_overrides_detection(write_file):
    assert from_file(write_file("2 1\n1 2 -3\n"), "qubo")([1, 1]) == (6,)
    assert from_file(write_file("2 2\n1 2 -3\n2 2 4\n"), "maxcut")([0, 1]) == (-3,)
    assert from_file(write_file("2 1 0\n"), "wcnf")([1]) == (2,)
    with pytest.raises(ValueError, match="format must be one of"):
        from_file(write_file(""), "tsp")


@pytest.mark.parametrize(("suffix", "codec"), [(".gz", gzip), (".BZ2", bz2), (".xz", lzma)])
def test_compressed_files(tmp_path, monkeypatch, suffix, codec):
    path = tmp_path / f"soft.wcnf{suffix}"
    content = codec.compress(b"2 1 0\r\n3 -1 0\r\n")
    path.write_bytes(content)
    assert from_file(path).fingerprint == MaxSat(1, [1, 0, -1, 0], [2, 3]).fingerprint
    for corrupt in content[:-6], content[:12] + bytes(8) + content[20:], b"2 1 0\n":
        path.write_bytes(corrupt)
        with pytest.raises(FileFormatError, match="cannot decompress"):
            from_file(path)
    monkeypatch.setattr(problem_file, "MAX_DECOMPRESSED_BYTES", 1000)
    path.write_bytes(codec.compress(b"h 1 0" + b"\n" * 1000))
    with pytest.raises(FileFormatError, match="at most 1,000 decompressed bytes"):
        from_file(path)


def test_an_overlong_line_is_rejected(write_file, monkeypatch):
    monkeypatch.setattr(problem_file, "MAX_LINE_LENGTH", 100)
    with pytest.raises(FileFormatError, match="line 2: expected a line of fewer than 100"):
        from_file(write_file("p cnf 1 1\n" + "1 " * 50 + "0\n"))


FRAGMENTS = st.binary(max_size=4) | st.sampled_from(
    [b"", b"\n", b" ", b"0", b"-", b".", b"%", b"e", b"p", b"nan", b"e99", b"9" * 16, b"\n%\n0\n"]
)


@pytest.mark.parametrize("text", CANONICAL_FILES)
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 12), FRAGMENTS), max_size=4))
def test_corruption_raises_only_file_format_error(write_file, text, edits):
    content = bytearray(text.encode())
    for start, length, fragment in edits:
        content[start : start + length] = fragment
    path = write_file(content)
    for read in from_file, type(CANONICAL_FILES[text]).from_file:
        try:
            problem = read(path)
        except FileFormatError as error:
            assert 1 <= error.line <= max(1, len(content.splitlines()))
        else:
            assert np.isfinite(problem(np.ones(problem.size, np.uint8)))


def test_the_samples_match_their_index():
    problems = [from_file(SAMPLES / row["path"]) for row in read_index(SAMPLES)]
    assert [type(problem) for problem in problems] == [Knapsack, MaxCut, MaxSat, GraphColoring]
    assert [p.size for p in problems] == [int(row["variables"]) for row in read_index(SAMPLES)]
    knapsack = problems[0]
    best = np.zeros(knapsack.capacity + 1, int)
    for value, weight in zip(knapsack.values, knapsack.weights, strict=True):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
    assert best[-1] == int(read_index(SAMPLES)[0]["best_value"])


def test_public_files_have_their_published_values(instances):
    for row in read_index(instances):
        path, best = instances / row["path"], int(row["best_value"])
        problem = from_file(path)
        assert problem.size == int(row["variables"])
        lines = [line.split() for line in path.read_text().splitlines()]
        if isinstance(problem, Knapsack):
            assert problem(list(map(int, lines[-1]))) == (best,)
        elif isinstance(problem, MaxSat):
            assert problem.clause_count == best
        elif isinstance(problem, Qubo):
            terms = [int(q) * (1 if i == j else 2) for i, j, q in lines[1:]]
            assert problem([1] * problem.size) == (-sum(terms),)
        elif isinstance(problem, MaxCut):
            cut_weight = sum(int(w) for u, v, w in lines[1:] if (int(u) + int(v)) % 2)
            assert problem(np.arange(problem.size) % 2) == (cut_weight,)
        else:
            edges = {frozenset(line[1:]) for line in lines if line[0] == "e"}
            assert problem([0] * problem.size) == (-len(edges),)
            assert problem.colors >= best
            assert GraphColoring.from_file(path, colors=best).colors == best
