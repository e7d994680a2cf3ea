"""Whole runs: one seed gives one run wherever it is evaluated, and failures carry the result."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import pytest
from scoop_launch import get_private_network_prefix, run_in_own_group, run_under_scoop

from deap_cmla import PBIL, maximize, parallel

SCRIPT = Path(__file__).parent / "scripts" / "same_runs.py"


def run_script(backend):
    if backend == "scoop":
        output = run_under_scoop(SCRIPT, backend, marker="REPORT")
    else:
        command = [*get_private_network_prefix(), sys.executable, SCRIPT, backend]
        output = run_in_own_group(command, marker="REPORT")
    return json.loads(output.partition("REPORT")[2])


@pytest.fixture(scope="module")
def serial_runs():
    serial = run_script("serial")
    assert serial["processes"] == 1
    assert {"CMLA", "PBIL", "UMDA", "CGA"} <= set(serial["runs"])
    return serial["runs"]


@pytest.mark.parametrize("backend", ["workers", "scoop", "dask"])
def test_one_seed_gives_the_serial_run_and_a_crash_fails_one_trial(serial_runs, backend):
    report = run_script(backend)
    assert report["processes"] == 2
    assert report["runs"].pop("crash") == [6, [9, "WorkerCrashError"]]
    assert report["runs"].keys() >= (serial_runs.keys() if backend == "scoop" else {"AutoEDA"})
    assert report["runs"] == {name: serial_runs[name] for name in report["runs"]}


BARRIER_SCRIPT = """
import sys, time
from pathlib import Path
from deap_cmla import PBIL, maximize

def wait_at_barrier(bits):
    "Returns only once all four evaluations of its generation are under backend."
    with open("arrivals", "ab", buffering=0) as file:
        file.write(b".")
        expected_count = -(-file.tell() // 4) * 4
    time.sleep(0.02)
    while Path("arrivals").stat().st_size < expected_count:
        time.sleep(0.02)
    return bits.sum()

if __name__ == "__main__":
    workers = int(sys.argv[1]) if sys.argv[1:] else None
    strategy = PBIL(40, lambda_=4, seed=1)
    # `cache` disables the single repeated evaluations that test for noise.
    result = maximize(wait_at_barrier, strategy, max_evals=24, workers=workers, cache=True)
    print("PASSED", result.evaluations)
"""


@pytest.mark.parametrize("backend", ["workers", "scoop"])
def test_generations_of_four_keep_four_workers_busy(tmp_path, backend):
    script = tmp_path / "barrier.py"
    script.write_text(BARRIER_SCRIPT)
    if backend == "scoop":
        run_under_scoop(script, marker="PASSED 24", workers=4, cwd=tmp_path)
    else:
        run_in_own_group([sys.executable, script, 4], marker="PASSED 24", cwd=tmp_path)


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), parallel.WorkerError),
        (lambda: time.sleep(600), TimeoutError),
    ],
)
def test_a_lost_worker_is_an_error_with_the_result_so_far(tmp_path, fault, error):
    trigger = tmp_path / "trigger"

    def objective(bits):
        return fault() if trigger.exists() else bits.sum()

    with pytest.raises(error) as caught:
        maximize(
            objective,
            PBIL(30, lambda_=20, seed=1),
            callback=lambda result: result.generations == 3 and trigger.touch(),
            workers=2,
            timeout=5,
        )
    expected = maximize(sum, PBIL(30, lambda_=20, seed=1), max_generations=3)
    result = caught.value.result
    assert (result.evaluations, result.value) == (expected.evaluations, expected.value)


def test_a_map_that_returns_too_few_results_is_an_error():
    with pytest.raises(ValueError, match="too few results"):
        maximize(sum, 10, map=lambda function, items: list(map(function, items))[:-1])
