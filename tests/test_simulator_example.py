"""examples/simulator.py finishes although its simulator hangs and crashes."""

import csv
import sys
from pathlib import Path

from scoop_launch import run_in_own_group

SCRIPT = Path(__file__).parents[1] / "examples" / "simulator.py"


def test_the_run_finishes_and_records_each_failure(tmp_path):
    output = run_in_own_group([sys.executable, SCRIPT], marker="in 80 trials", cwd=tmp_path)
    assert "failed with EvaluationTimeoutError" in output
    assert "exited with status 139" in output
    with open(tmp_path / "simulator.csv", newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 80
    assert len({row["worker"] for row in rows}) == 2
    faulty_rows = [row for row in rows if float(row["angle"]) > 17 or int(row["mesh_size"]) > 400]
    assert {row["state"] for row in faulty_rows} == {"failed"}
    assert min(float(row["value"]) for row in rows if row["state"] == "complete") < 0.4
    assert (tmp_path / "simulator.png").read_bytes().startswith(b"\x89PNG")
