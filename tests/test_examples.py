"""The scripts in examples/ run in an empty directory and print the expected results."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp
from scoop_launch import run_under_scoop

EXAMPLES = Path(__file__).parents[1] / "examples"
SOLVE_FILE = EXAMPLES / "solve_file.py"
OUTPUT_FILES = {
    "accuracy_against_size": ["accuracy_against_size.png"],
    "coevolution": ["collaboration.csv", "collaboration.png"],
    "own_game": ["own_game.png"],
}
NUMBER = r"(-?[\d.]+)"
TRACE_PROCESSES = """"The example, with a record of its processes."
import os
from deap_cmla.benchmarks import MaxCut

def score_and_record_process(self, genes, score=MaxCut._score):
    open(f"{os.getpid()}.pid", "w").close()
    return score(self, genes)

MaxCut._score = score_and_record_process
"""


def run_script(directory, script, *arguments):
    command = [sys.executable, script, *arguments]
    return subprocess.run(list(map(str, command)), cwd=directory, capture_output=True, text=True)


def capture_output_of(directory, script, *arguments):
    process = run_script(directory, script, *arguments)
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout


def parse_number_after(pattern, output):
    """The number that follows `pattern`."""
    match = re.search(f"{pattern} +{NUMBER}", output)
    assert match, output
    return float(match[1])


def check_solve_file(output):
    rows = re.findall(
        r"(\w+) found (\d+) in ([\d,]+) evaluations, best known 1296, gap (\d+)", output
    )
    assert [row[0] for row in rows] == ["CMLA", "PBIL", "UMDA", "CGA", "SharedCMLA", "AutoEDA"]
    for _, value, evaluations, gap in rows:
        assert 0 <= int(gap) == 1296 - int(value) < 0.15 * 1296
        assert 20_000 <= int(evaluations.replace(",", "")) < 21_000


def check_feature_selection(output):
    assert 1 <= parse_number_after("kept", output) <= 8
    assert parse_number_after("with those:", output) > 0.9


def check_accuracy_against_size(output):
    rows = re.findall(rf"(\d+) nodes: accuracy {NUMBER}", output)
    sizes, accuracies = np.array(rows, dtype=float).T
    assert len(rows) >= 5 and (np.diff(sizes) > 0).all() and (np.diff(accuracies) >= 0).all()
    assert sizes[0] <= 30 and accuracies[-1] > 0.85


def check_tuning(output):
    assert parse_number_after("best of", output) == 48
    assert parse_number_after("held-out accuracy:", output) > 0.93


def check_constrained_knapsack(output):
    data = runpy.run_path(EXAMPLES / "constrained_knapsack.py")
    exclusive_items = np.bincount(data["exclusive_items"], minlength=data["ITEMS"])
    limits = LinearConstraint(
        [data["weights"], data["volumes"], exclusive_items],
        ub=[data["MAX_WEIGHT"], data["MAX_VOLUME"], 1],
    )
    optimum = -milp(-data["values"], constraints=limits, integrality=1, bounds=Bounds(0, 1)).fun
    assert "feasible: True" in output
    assert 0.95 * optimum <= parse_number_after("value", output) <= round(optimum)


def check_resume(output):
    assert parse_number_after("crashed after", output) == 1233
    assert parse_number_after("resumed:", output) == parse_number_after("uninterrupted:", output)


def check_coevolution(output):
    assert output.startswith("60 of 60 hidden bits")
    assert parse_number_after("\nbest +needs a median of", output) < parse_number_after(
        "\nrandom +needs a median of", output
    )


def check_own_game(output):
    shares = [parse_number_after(f"N = {count}: the stag wins", output) for count in (1, 3, 9)]
    assert 0 < shares[0] < shares[1] < shares[2] <= 100
    assert parse_number_after("Theorem 1 promises 95% from N =", output) > 9


SCRIPTS = sorted(EXAMPLES.glob("*.py"))
CHECKED_SCRIPTS = [script for script in SCRIPTS if f"check_{script.stem}" in globals()]


def test_every_other_example_is_named_by_a_test():
    sources = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    unchecked = [script.stem for script in SCRIPTS if script not in CHECKED_SCRIPTS]
    assert [name for name in unchecked if name not in sources] == []


@pytest.mark.parametrize("script", CHECKED_SCRIPTS, ids=lambda path: path.stem)
def test_an_example(tmp_path, script):
    globals()[f"check_{script.stem}"](capture_output_of(tmp_path, script))
    assert sorted(file.name for file in tmp_path.iterdir()) == OUTPUT_FILES.get(script.stem, [])


@pytest.mark.parametrize(
    ("strategy", "generations", "file", "best"),
    [
        ("PBIL", 100, "maxcut.txt", 588),
        ("umda", 100, "formula.cnf", 215),
        ("CGA", 3000, "knapsack.txt", 1296),
    ],
)
def test_solve_file_with_other_strategies_and_formats(tmp_path, strategy, generations, file, best):
    options = "--strategy", strategy, "--generations", generations
    output = capture_output_of(tmp_path, SOLVE_FILE, EXAMPLES / "data" / file, *options)
    assert (
        0
        <= parse_number_after("gap", output)
        == best - parse_number_after(f"{strategy.upper()} found", output)
    )
    assert parse_number_after("gap", output) < 0.1 * best


def test_solve_file_under_scoop_prints_what_it_prints_serially(tmp_path):
    # The same script, but each process that scores a batch creates a file named by its ID.
    script = tmp_path / "traced.py"
    script.write_text(TRACE_PROCESSES + SOLVE_FILE.read_text())
    arguments = EXAMPLES / "data" / "maxcut.txt", "--strategy", "CMLA"
    output = run_under_scoop(script, *arguments, marker="best known 588, gap", cwd=tmp_path)
    assert len(list(tmp_path.glob("*.pid"))) == 2
    assert output == capture_output_of(tmp_path, SOLVE_FILE, *arguments)


def test_solve_file_without_an_index_and_without_a_file(tmp_path):
    shutil.copy(EXAMPLES / "data" / "maxcut.txt", tmp_path)
    assert "no INDEX.tsv" in capture_output_of(
        tmp_path, SOLVE_FILE, "maxcut.txt", "--generations", 1
    )
    process = run_script(tmp_path, SOLVE_FILE, "absent.txt")
    assert process.returncode == 1
    assert re.fullmatch(r"error: .*absent\.txt.*\n", process.stderr)
