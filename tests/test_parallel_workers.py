"""Local worker processes: crashes, timeouts, and that no process is left behind."""

import functools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from scoop_launch import is_running, run_in_own_group, wait_until

from deap_cmla.parallel import Dispatcher, EvaluationTimeoutError, WorkerCrashError, WorkerError
from deap_cmla.parallel.evaluator import Evaluator


@pytest.fixture(autouse=True)
def no_child_left():
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before


def collect_all(evaluator, items):
    """Each item's result or error, and the workers that gave them."""
    answers, workers = {}, set()
    evaluator.submit(items, "key")
    while evaluator.pending_count:
        outcome = evaluator.collect()
        errors = [] if outcome.error is None else [outcome.error]
        for index, answer in enumerate([*outcome.results, *errors], outcome.start):
            assert index not in answers
            answers[index] = answer
            workers.add(outcome.worker)
    return [answers[index] for index in range(len(items))], workers


def test_two_workers_share_the_work_and_report_errors():
    def sleep_and_get_pid(seconds):
        time.sleep(seconds)
        return os.getpid()

    with Dispatcher(functools.partial(map, sleep_and_get_pid), workers=2) as dispatch:
        pids = set()
        assert wait_until(lambda: pids.update(*dispatch([0.005] * 8)) or len(pids) == 2)
        assert os.getpid() not in pids
        assert dispatch.seconds_worked >= 8 * 0.005 / 2
        assert not any(psutil.Process(pid).net_connections() for pid in pids)
        with pytest.raises(TypeError) as caught:
            list(dispatch([0, None, 600]))
        assert f'{__file__}", line' in str(caught.value.__cause__)
        assert "in sleep_and_get_pid" in str(caught.value.__cause__)
        assert sum(map(len, dispatch([0] * 5))) == 5


@pytest.mark.parametrize("is_vectorized", [False, True])
def test_only_the_item_that_crashes_its_worker_fails(tmp_path, is_vectorized):
    def work(chunk):
        (tmp_path / str(os.getpid())).touch()
        results = (os._exit(137) if item == 30 else item for item in chunk)
        return np.array(list(results)) if is_vectorized else results

    with Evaluator(work, workers=1, timeout=60) as evaluator:
        answers, workers = collect_all(evaluator, range(60))
    error = answers.pop(30)
    assert isinstance(error, WorkerCrashError)
    assert "status 137" in str(error)
    assert answers == [*range(30), *range(31, 60)]
    assert (len(os.listdir(tmp_path)), len(workers)) == (3, 1)  # the item is tried twice


def test_an_external_kill_fails_no_item_and_leaves_no_orphan(tmp_path):
    pid_file = tmp_path / "orphan"

    def get_pid(item):
        if item == 1 and not pid_file.exists():
            # The fork keeps the worker's pipe open.
            pid_file.write_text(str(os.fork() or time.sleep(600)))
            os.kill(os.getpid(), signal.SIGKILL)
        return os.getpid()

    with Evaluator(functools.partial(map, get_pid), workers=1, timeout=60) as evaluator:
        (first, second), _ = collect_all(evaluator, [0, 1])
        os.kill(second, signal.SIGKILL)  # while it is idle
        (third,), _ = collect_all(evaluator, [2])
    assert all(isinstance(pid, int) for pid in {first, second, third})
    assert len({first, second, third}) == 3
    assert not is_running(int(pid_file.read_text()))


@pytest.mark.parametrize(("is_vectorized", "hang_count"), [(False, 1), (True, 2)])
def test_evaluation_timeout_kills_one_item_with_its_children(tmp_path, is_vectorized, hang_count):
    pid_file = tmp_path / "children"

    def evaluate(item):
        if item == 30:
            with pid_file.open("a") as file:
                print(subprocess.Popen(["sleep", "600"], start_new_session=True).pid, file=file)
            time.sleep(600)
        return item

    def work(chunk):
        return np.array(list(map(evaluate, chunk))) if is_vectorized else map(evaluate, chunk)

    with Evaluator(work, evaluation_timeout=1) as evaluator:
        answers, workers = collect_all(evaluator, range(60))
        child_pids = list(map(int, pid_file.read_text().split()))
        assert wait_until(lambda: not any(map(is_running, child_pids)))
    assert isinstance(answers.pop(30), EvaluationTimeoutError)
    assert answers == [*range(30), *range(31, 60)]
    assert (len(child_pids), len(workers)) == (hang_count, 1)


def test_evaluation_timeout_does_not_count_loading_the_function():
    class SlowToLoad:
        def __reduce__(self):
            return time.sleep, (0.7,)

    resource = SlowToLoad()
    with Evaluator(lambda chunk: [resource], evaluation_timeout=0.5) as evaluator:
        answers, workers = collect_all(evaluator, [0])
    assert (answers, len(workers)) == ([None], 1)


def test_timeout_ends_the_wait_for_a_hanging_worker():
    dispatch = Dispatcher(functools.partial(map, time.sleep), workers=1, timeout=0.5)
    with dispatch, pytest.raises(TimeoutError, match=r"timeout of 0\.5 s"):
        list(dispatch([600]))


def test_a_worker_that_cannot_start_is_an_error(monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    with Dispatcher(list, workers=2) as dispatch, pytest.raises(WorkerError, match="to start"):
        list(dispatch([1]))


@pytest.mark.parametrize(
    ("action", "marker", "status"), [("kill", "PIDS", -9), ("interrupt", "INTERRUPTED", 0)]
)
def test_workers_and_their_children_end_with_the_parent(tmp_path, action, marker, status):
    command = [sys.executable, Path(__file__).parent / "scripts" / "killed_parent.py", action]
    output = run_in_own_group(command, marker=marker, status=status, cwd=tmp_path)
    pids = [int(word) for word in output.replace("PIDS", " ").split() if word.isdecimal()]
    assert len(set(pids)) == 6
    assert wait_until(lambda: not any(map(is_running, pids)))
