"""`python -m deap_cmla solve`, and the table of best known values."""

import gzip
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from deap_cmla import benchmarks
from deap_cmla.__main__ import main
from deap_cmla.solve import best_known

DATA = Path(__file__).parents[1] / "examples" / "data"
MAXCUT = DATA / "maxcut.txt"


@pytest.fixture
def run_cli(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty directory, and gives its status, its output and its errors."""
    monkeypatch.chdir(tmp_path)

    def invoke(*argv):
        try:
            status = main(list(map(str, argv)))
        except SystemExit as exit_error:
            status = exit_error.code
        return status, *capsys.readouterr()

    return invoke


@pytest.fixture
def solve(run_cli):
    def invoke(*argv):
        status, output, errors = run_cli("solve", *argv, "--json")
        assert (status, errors) == (0, "")
        return json.loads(output)

    return invoke


@pytest.mark.parametrize(
    ("name", "best"), [("knapsack.txt", 1296), ("maxcut.txt", 588), ("formula.cnf", 215)]
)
def test_the_solution_has_the_value_and_gap_that_are_reported(solve, name, best):
    summary = solve(DATA / name, "--max-evals", "3e3")
    assert benchmarks.from_file(DATA / name)(summary["solution"]) == (summary["value"],)
    assert (summary["strategy"], summary["feasible"], summary["best_known"]) == (
        "AutoEDA",
        True,
        best,
    )
    assert 0 <= summary["gap"] == best - summary["value"] < 0.1 * best
    assert summary["evaluations"] <= 3000


def test_a_colouring_is_compared_by_its_colours(solve, run_cli):
    summary = solve(DATA / "coloring.col", "--colors", 7)
    assert benchmarks.GraphColoring.from_file(DATA / "coloring.col", 7)(summary["solution"]) == (0,)
    assert (summary["reason"], summary["gap"]) == ("target", len(set(summary["solution"])) - 4)
    too_few = DATA / "coloring.col", "--colors", 2, "--max-evals", 50
    summary = solve(*too_few)
    assert (summary["feasible"], summary["gap"]) == (False, None)
    assert f"2 colours with {-summary['value']} clashing edges" in run_cli("solve", *too_few)[1]


def test_the_color_count_is_minimized_within_one_budget_and_across_checkpoints(solve):
    # A six-cycle needs two colours, but numbered so, a greedy colouring takes three.
    Path("cycle").write_text("p edge 6 6\ne 1 4\ne 1 6\ne 3 2\ne 3 6\ne 5 2\ne 5 4\n")
    assert benchmarks.GraphColoring.from_file("cycle").colors == 3
    assert [solve("cycle")[key] for key in ("colors", "value", "reason")] == [2, 0, "target"]

    graph = DATA / "coloring.col"
    first = solve(graph, "--colors", benchmarks.GraphColoring.from_file(graph).colors)
    evaluation_count = first["evaluations"]
    assert solve(graph, "--max-evals", evaluation_count) == first | {"reason": "max_evals"}
    uninterrupted = solve(graph, "--max-evals", evaluation_count + 900)
    assert (uninterrupted["feasible"], uninterrupted["evaluations"]) == (
        True,
        evaluation_count + 900,
    )
    solve(graph, "--max-evals", evaluation_count + 30, "--checkpoint", "run")
    assert (
        solve(graph, "--max-evals", evaluation_count + 900, "--checkpoint", "run") == uninterrupted
    )


def test_a_satisfied_formula_ends_the_run(run_cli):
    Path("easy").write_text("p cnf 2 2\n1 0\n-2 0\n")
    lines = run_cli("solve", "easy")[1].splitlines()
    assert lines[0] == "easy: MaxSat of 2 variables"
    assert lines[1].startswith("AutoEDA found 2 in ") and lines[1].endswith("(stopped: target)")
    assert lines[2:] == ["solution 1 0"]


def test_an_overweight_knapsack_is_not_called_a_solution(run_cli):
    Path("tight").write_text("40 1\n" + "5 5\n" * 40)
    assert "no choice that fits" in run_cli("solve", "tight", "--max-evals=2", "--strategy=cga")[1]


def test_weighted_clauses_are_reported_with_their_cost(solve, run_cli):
    Path("soft.gz").write_bytes(gzip.compress(b"h 1 2 0\n3 -1 0\n5 -2 0\n"))
    Path("INDEX.tsv").write_text("path\tbest_value\nsoft\t5\n")
    summary = solve("soft.gz", "--max-evals", 50)
    assert [summary[key] for key in ("value", "cost", "gap", "solution")] == [5, 3, 0, [1, 0]]
    Path("hard").write_text("h 1 0\nh -1 0\n")
    assert "hard clauses (the best violates 1)" in run_cli("solve", "hard", "--max-evals", 9)[1]


def test_the_format_option_overrides_detection(solve):
    Path("matrix").write_text("2 1\n1 2 -3\n")
    assert solve("matrix", "--max-evals", 50)["value"] == 0
    summary = solve("matrix", "--max-evals", 50, "--format", "QUBO")
    assert (summary["problem"], summary["value"]) == ("Qubo", 6)


def test_a_public_qubo_file_is_solved(solve, instances):
    assert solve(instances / "qubo" / "bqp50-1.sparse", "--max-evals", 5000)["value"] == 2098


def test_every_strategy_is_offered(solve, kind):
    summary = solve(MAXCUT, "--strategy", kind.__name__.lower(), "--max-evals", 100)
    assert (summary["strategy"], summary["evaluations"]) == (kind.__name__, 100)


def test_the_default_budget_grows_with_the_file_and_yields_to_a_time_limit(solve):
    Path("edge").write_text("2 1\n1 2 0.5\n")
    summary = solve("edge", "--strategy", "PBIL")
    assert (summary["value"], summary["evaluations"], summary["gap"]) == (0.5, 2000, None)
    assert solve("edge", "--strategy", "PBIL", "--max-seconds", 0.3)["reason"] == "max_seconds"


def test_a_seed_gives_one_run_with_workers_and_across_a_checkpoint(solve):
    uninterrupted = solve(MAXCUT, "--max-evals", 300)
    assert solve(MAXCUT, "--max-evals", 300, "--workers", 2) == uninterrupted
    assert solve(MAXCUT, "--max-evals", 300, "--seed", 1)["solution"] != uninterrupted["solution"]
    solve(MAXCUT, "--max-evals", 101, "--checkpoint", "run")
    assert solve(MAXCUT, "--max-evals", 300, "--checkpoint", "run") == uninterrupted
    assert solve(MAXCUT, "--max-evals", 1, "--checkpoint", "run") == uninterrupted


@pytest.mark.parametrize("name", [r"_$\frac{<b>$ & co", "line\nbreak\x1b\udcff"])
def test_a_file_name_stays_text(run_cli, name):
    shutil.copy(MAXCUT, name)
    status, output, errors = run_cli("solve", name, "--max-evals", 50, "--plot", "run.svg")
    expected_name = name if name.isprintable() else repr(name)
    assert (status, errors) == (0, "")
    assert output.startswith(f"{expected_name}: MaxCut")
    # Matplotlib draws glyphs as paths, each text after a comment that holds it.
    assert ElementTree.parse("run.svg").getroot().tag.endswith("svg")
    assert "AutoEDA on " + expected_name.partition("<")[0] in Path("run.svg").read_text()


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        (["absent"], "absent"),
        (["."], "directory"),
        (["broken"], "broken, line 2"),
        ([MAXCUT, "--max-evals", "0"], "--max-evals"),
        ([MAXCUT, "--max-evals", "inf"], "--max-evals"),
        ([MAXCUT, "--max-evals", "many"], "--max-evals"),
        ([MAXCUT, "--max-seconds", "nan"], "max_seconds"),
        ([MAXCUT, "--seed", "-1"], "seed"),
        ([MAXCUT, "--workers", "0"], "workers"),
        ([MAXCUT, "--strategy", "magic"], "CMLA"),
        ([MAXCUT, "--colors", "3"], "--colors"),
        ([MAXCUT, "--plot", "broken"], ".png"),
        ([MAXCUT, "--plot", "absent/run.png"], "directory"),
        ([MAXCUT, "--checkpoint", "broken"], "not a checkpoint"),
        ([], "file"),
    ],
)
def test_an_error_is_one_line_and_changes_nothing(run_cli, tmp_path, argv, cause):
    Path("broken").write_text("2 1\n1 3 1\n")
    status, output, errors = run_cli("solve", *argv)
    assert status in (1, 2) and not output
    assert errors.startswith("error: ") and cause in errors and errors.count("\n") == 1
    assert [file.read_text() for file in tmp_path.iterdir() if file.suffix != ".lock"] == [
        "2 1\n1 3 1\n"
    ]


@pytest.mark.parametrize(
    ("signal_number", "status", "reason"),
    [(signal.SIGINT, 130, "interrupted"), (signal.SIGTERM, 143, "terminated")],
)
def test_a_signal_prints_the_result_so_far(solve, tmp_path, signal_number, status, reason):
    argv = [MAXCUT, "--checkpoint", tmp_path / "run"]
    before = solve(*argv, "--max-evals", 50)
    modified_time = (tmp_path / "run").stat().st_mtime_ns
    with subprocess.Popen(
        [sys.executable, "-m", "deap_cmla", "solve", *argv, "--max-seconds=100", "--json"],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job's is off
    ) as process:
        while process.poll() is None and (tmp_path / "run").stat().st_mtime_ns == modified_time:
            time.sleep(0.02)
        process.send_signal(signal_number)
        summary = json.loads(process.communicate()[0])
    assert (process.returncode, summary["reason"]) == (status, reason)
    assert summary["value"] >= before["value"]


def test_solve_does_not_load_matplotlib():
    code = (
        "import sys; from deap_cmla.__main__ import main;"
        "sys.exit(main(sys.argv[1:]) or 'matplotlib' in sys.modules)"
    )
    argv = [sys.executable, "-c", code, "solve", MAXCUT, "--max-evals=9"]
    assert subprocess.run(argv, capture_output=True).returncode == 0


@pytest.mark.parametrize("name", ["solve", "figures"])
def test_each_command_has_its_own_options(run_cli, name):
    status, output, _ = run_cli(name, "--help")
    assert status == 0 and output.count("\n  --") > 1


@pytest.mark.parametrize(
    ("table", "value"),
    [
        ("path\tbest_value\nb\t1\nset/a\t-2.5\n", -2.5),
        ('\ufeffMy files\r\n\r\nNote\t Best value\tPath\r\n"a\tb"\t7\t.\\set\\a \r\n', 7),
        ("path\tbest_value\nset/a\n", None),
        ("path\tbest_value\na\t1\n", None),
    ],
)
def test_an_index_in_a_parent_directory(tmp_path, table, value):
    (tmp_path / "INDEX.tsv").write_bytes(table.encode())
    assert best_known(tmp_path / "set" / "a", benchmarks.MaxCut(2, [(0, 1)], [0.5])) == value


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("path\tbest_value\nmaxcut.txt\t1,296\n", "line 2: best_value"),
        ("path\tbest_value\nmaxcut.txt\t1.296\n", "an integer"),
        ("path\tbest_value\nmaxcut.txt\tnan\n", "line 2: best_value"),
        ("path,best_value\nmaxcut.txt,1\n", "tab-separated"),
    ],
)
def test_a_malformed_index_is_a_warning(run_cli, table, cause):
    Path("INDEX.tsv").write_text(table)
    status, output, errors = run_cli("solve", shutil.copy(MAXCUT, "."), "--max-evals", 9)
    assert status == 0 and "solution" in output and "gap" not in output
    assert errors.startswith("warning: ") and cause in errors


def test_the_public_index_lists_every_public_file(instances):
    files = [file for file in instances.glob("*/**/*") if file.is_file() and file.suffix != ".wcnf"]
    values = {file: best_known(file, benchmarks.from_file(file)) for file in files}
    assert all(values.values())
    assert values[instances / "knapsack" / "split_header" / "knapPI_1_100_1000_1"] == 9147


def test_rounding_does_not_beat_the_best_known_value(solve):
    Path("decimals").write_text("2 1\n0.1 0.5\n0.2 0.5\n")
    Path("INDEX.tsv").write_text("path\tbest_value\ndecimals\t0.3\n")
    assert solve("decimals", "--max-evals", 50)["gap"] == 0
