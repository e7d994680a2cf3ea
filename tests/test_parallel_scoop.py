"""Under SCOOP's launcher, with two real workers."""

import json
from pathlib import Path

import pytest
from scoop_launch import run_under_scoop

SCRIPTS = Path(__file__).parent / "scripts"
SHARED_BY_TWO = {"is_correct": True, "workers": 2}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scoop")
    output = run_under_scoop(SCRIPTS / "scoop_cases.py", directory, marker="REPORT")
    return json.loads(output.partition("REPORT")[2])


@pytest.mark.parametrize(
    "case",
    [
        "closure",
        "library_handle",
        "nested",
        "after_scoops_own_map",
        "stray_connection",
        "shared_generator",
    ],
)
def test_both_workers_give_the_serial_result(report, case):
    assert report[case] == SHARED_BY_TWO


def test_delta_penalty_gets_real_individuals_of_every_kind(report):
    assert report["penalty"] == SHARED_BY_TWO | {"same classes": True}


def test_workers_see_a_change_between_calls(report):
    assert report["changed_closure"] == [[0], [1], [2]]


def test_it_acts_like_map(report):
    assert report["benchmark"] is True
    assert report["several_iterables"] == [0, 1, 4, 9, 16]
    assert report["inside_a_task"] == [[1, 2], [3], [4], [5]]
    assert report["random_state"] is True


def test_an_exception_keeps_its_type_and_remote_traceback(report):
    assert report["exception"]["type"] == "KeyError"
    assert 'scoop_cases.py", line' in report["exception"]["cause"]
    assert "in fail_remotely" in report["exception"]["cause"]


@pytest.mark.parametrize("subject", ["result", "exception", "function"])
def test_what_does_not_pickle_is_a_clear_error(report, subject):
    error = report[f"unpicklable_{subject}"]
    assert error["type"] == "WorkerError"
    assert subject in error["text"]
    assert "lock" in error["text"]


def test_a_slow_task_is_not_run_twice(report):
    assert report["slow_task"] == ["0", "1", "2"]


def test_abandoned_tasks_are_withdrawn_from_the_broker(report):
    assert report["cancelling"] < 8


def test_a_large_object_does_not_go_with_every_chunk(report):
    large = report["large_object"]
    assert large["is_correct"]
    assert 1 <= large["copies"] <= 6 < large["tasks"] / 3


def test_only_the_main_thread_touches_the_socket(report):
    assert report["heartbeat"] == ["MainThread"]


def test_timeout_ends_the_wait(report):
    assert report["timeout"]["type"] == "TimeoutError"


def test_one_host_listens_on_loopback_only(report):
    assert report["listening_addresses"] == ["127.0.0.1"] * 4  # the broker has two ports


def test_crashes_and_hangs_fail_only_their_items(report):
    timeouts = dict.fromkeys("01", "EvaluationTimeoutError")
    expected = {"errors": timeouts | {"5": "WorkerCrashError"}, "workers": 2}
    assert report["crashes_and_hangs"] == expected


@pytest.mark.parametrize("state", ["busy", "idle"])
def test_a_killed_worker_is_a_clear_error(state):
    run_under_scoop(SCRIPTS / "scoop_killed_worker.py", state, marker="REPORT a SCOOP worker died")
