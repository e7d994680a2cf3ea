"""A checkpoint keeps what workers have finished, whenever and in whatever order it came."""

import itertools
import json
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scoop_launch import run_in_own_group

from deap_cmla import PBIL, maximize
from deap_cmla.optimize import api
from deap_cmla.parallel import outcome

BITS, GENERATION_SIZE, BUDGET = 40, 30, 70


@pytest.fixture(autouse=True)
def skip_resume_check(monkeypatch):
    """It calls the objective outside the budget, and these tests count calls."""
    monkeypatch.setattr(api, "verify_stored_best", lambda *arguments: None)


def run_pbil(objective, path, max_evals=BUDGET, **options):
    strategy = PBIL(BITS, lambda_=GENERATION_SIZE, seed=1)
    result = maximize(objective, strategy, max_evals=max_evals, checkpoint=path, **options)
    return repr(result), list(result.logbook), [error for _, error in result.failures]


def map_in_reverse(function, tasks):
    return map(function, reversed(tasks))


def compute_score(x):
    return x @ np.arange(BITS)


def score_or_fail(x):
    return compute_score(x), 1 / int(x[:2].sum())


@pytest.mark.parametrize("resuming_map", [None, map_in_reverse])
@pytest.mark.parametrize(
    ("objective", "options"),
    [
        (compute_score, {}),
        (compute_score, {"cache": True}),
        (compute_score, {"noisy": True}),
        (compute_score, {"vectorized": True}),
        (score_or_fail, {"on_error": "worst"}),
    ],
)
def test_a_kill_at_any_call_loses_no_costly_score(
    tmp_path, monkeypatch, objective, options, resuming_map
):
    # Each call takes a worker a minute, and all end at one moment by the parent's clock.
    monkeypatch.setattr(outcome, "perf_counter", itertools.count(0.0, 60).__next__)
    path, evaluated, snapshots = tmp_path / "run.ckpt", [], {}

    def count_and_evaluate(x):
        evaluated.extend(np.atleast_2d(x))
        return objective(x)

    def snapshot_and_evaluate(x):
        snapshots[len(evaluated)] = path.read_bytes()
        return count_and_evaluate(x)

    expected = run_pbil(objective, None, **options)
    assert run_pbil(snapshot_and_evaluate, path, map=map_in_reverse, **options) == expected
    for call_count, content in list(snapshots.items())[1::23]:
        path.write_bytes(content)
        evaluated.clear()
        # A budget may end between scores that are kept.
        run_pbil(count_and_evaluate, path, call_count, map=resuming_map, **options)
        assert run_pbil(count_and_evaluate, path, map=resuming_map, **options) == expected
        assert call_count + len(evaluated) == BUDGET


@pytest.fixture(params=["workers", "executor"])
def two_workers(request):
    """Arguments for two workers, and a function that hangs in one until the test ends."""
    if request.param == "workers":
        yield {"workers": 2, "timeout": 5}, partial(time.sleep, 600)
        return
    with ThreadPoolExecutor(2) as pool:
        ended = threading.Event()
        yield {"map": pool.map, "timeout": 1}, ended.wait
        ended.set()


def test_scores_behind_a_hanging_candidate_are_not_evaluated_again(tmp_path, two_workers):
    options, hang = two_workers
    path, first_candidate = (
        tmp_path / "run.ckpt",
        PBIL(BITS, lambda_=GENERATION_SIZE, seed=1).ask()[0],
    )

    def hang_on_first_candidate(x):
        if (x == first_candidate).all():
            hang()
        return compute_score(x)

    with pytest.raises(TimeoutError):
        run_pbil(hang_on_first_candidate, path, **options)
    evaluated = []
    assert run_pbil(lambda x: evaluated.append(x) or compute_score(x), path) == run_pbil(
        compute_score, None
    )
    assert len(evaluated) == BUDGET - (GENERATION_SIZE - 1)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_random_kills_of_workers_and_parent_leave_each_trial_once(tmp_path, asynchronous):
    command = [sys.executable, Path(__file__).parent / "scripts" / "random_kills.py", asynchronous]
    for _ in range(2):
        run_in_own_group(command, marker="STARTED", status=-signal.SIGKILL, cwd=tmp_path)
    output = run_in_own_group(command, marker="REPORT", cwd=tmp_path)
    report = json.loads(output.partition("REPORT")[2])
    assert len(report["trial_ids"]) == len(set(report["trial_ids"])) == 150
    assert report["states"] == ["complete"]
    assert report["has_correct_values"]
    assert report["equals_serial_run"] or asynchronous
    assert report["worker_count"] == 2
    assert (tmp_path / "calls").stat().st_size < 150 + 50  # losing a checkpoint would add over 50
