"""Checkpoints: nothing is lost, and nothing foreign is overwritten."""

import io
import json
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from deap import algorithms

from deap_cmla import (
    PBIL,
    UMDA,
    Choice,
    Constrained,
    Univariate,
    benchmarks,
    checkpoint,
    maximize,
    minimize,
)
from deap_cmla.checkpoint import CheckpointError
from deap_cmla.state import Saved

SCRIPT = Path(__file__).parent / "scripts" / "resumable_run.py"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.ckpt"


def run(path, objective=np.sum, max_evals=100, **options):
    return maximize(objective, PBIL(30, seed=1), max_evals=max_evals, checkpoint=path, **options)


def replace_in_header(data, **entries):
    arrays, file = dict(np.load(io.BytesIO(data))), io.BytesIO()
    header = json.loads(arrays["header"].tobytes()) | entries
    np.savez(file, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return file.getvalue()


def fail_if_called(x):
    raise AssertionError("the objective was called")


@pytest.mark.parametrize("strategy", ["CMLA", "PBIL"])
def test_a_killed_run_resumes_exactly_and_loses_under_five_seconds(tmp_path, strategy):
    def launch(name, fatal_call):
        log = tmp_path / "log"
        command = [sys.executable, SCRIPT, strategy, tmp_path / name, log, str(fatal_call)]
        return subprocess.run(command, capture_output=True), log.read_text().split()

    whole, expected = launch("whole", 0)
    killed, before = launch("cut", 900)
    resumed, after = launch("cut", 0)
    assert killed.returncode == -signal.SIGKILL
    assert json.loads(resumed.stdout) == json.loads(whole.stdout)
    verification, *after = after
    assert verification in before
    assert (before, after) == (expected[:899], expected[-len(after) :])
    repeated = len(before) + len(after) - len(expected)
    assert 0 <= repeated * 0.03 < 5


def test_a_finished_run_costs_one_call_and_a_larger_budget_extends_it(path):
    first, calls = run(path), []

    def objective(x):
        calls.append(x.tolist())
        return x.sum()

    assert repr(run(path, objective)) == repr(run(path, objective, max_evals=50)) == repr(first)
    assert calls == [first.x.tolist()] * 2
    extended = run(path, objective, max_evals=250)
    assert len(calls) == 3 + 150
    assert repr(extended) == repr(run(None, max_evals=250))


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt, SystemExit])
def test_an_error_saves_every_finished_evaluation(path, error):
    scores = list(range(70))

    def objective(x):
        if not scores:
            raise error
        scores.pop()
        return x.sum()

    try:
        run(path, objective)
    except OSError, SystemExit:
        assert error is not KeyboardInterrupt
    result = run(path, max_evals=1)
    assert repr(result) == repr(run(None, max_evals=70))


def test_an_error_in_a_constraint_loses_no_evaluation(path):
    allowed = list(range(120))
    with pytest.raises(IndexError):
        run(path, constraints=lambda x: -allowed.pop(), max_evals=200)
    assert run(path, constraints=lambda x: 0, max_evals=1).evaluations == 111
    resumed, whole = (run(file, constraints=lambda x: 0, max_evals=200) for file in (path, None))
    assert repr(resumed) == repr(whole)


def test_a_run_without_a_seed_resumes(path):
    first = maximize(np.sum, 30, max_evals=60, checkpoint=path)
    assert repr(maximize(np.sum, 30, max_evals=60, checkpoint=path)) == repr(first)


def test_failures_survive(path):
    run(path, lambda x: 1 / int(x[0]), on_error="worst")
    result = run(path, lambda x: 1, on_error="worst")
    assert result.failed == len(result.failures) > 0
    assert all(x[0] == 0 and "ZeroDivisionError" in error for x, error in result.failures)


def test_a_warm_start_is_evaluated_once_and_a_new_one_is_not_ignored(path):
    half = [[1, 0] * 15]
    run(path, warm_start=half, max_evals=80)
    assert list(run(path, warm_start=half).logbook) == list(run(None, warm_start=half).logbook)
    assert run(path, warm_start=[[1] * 30], max_evals=200).value == 30


def test_the_file_keeps_its_path_when_the_objective_changes_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "elsewhere").mkdir()
    run("new/run.ckpt", lambda x: os.chdir(tmp_path / "elsewhere") or 1)
    assert run(tmp_path / "new/run.ckpt", lambda x: 1, max_evals=1).evaluations == 100
    assert list(tmp_path.rglob("*.ckpt")) == [tmp_path / "new/run.ckpt"]


def test_a_path_that_cannot_be_written_fails_before_any_evaluation(path):
    path.write_text("a file, not a directory")
    with pytest.raises(OSError, match=path.name):
        run(path / "run.ckpt", fail_if_called)


def write_and_fail(file, **arrays):
    file.write(b"PK")
    raise OSError(28, "No space left on device")


@pytest.mark.filterwarnings("ignore:.*cannot write the checkpoint")
def test_a_full_disk_keeps_the_old_file_and_the_result(path, monkeypatch):
    def fill_disk(result):
        patch.setattr(np, "savez", write_and_fail)

    run(path)
    with (
        monkeypatch.context() as patch,
        pytest.raises(OSError, match=f"{path}: No space") as caught,
    ):
        run(path, max_evals=200, callback=fill_disk)
    assert caught.value.result.evaluations == 200
    assert run(path).evaluations == 100
    assert not list(path.parent.glob("*.partial"))


def test_a_failed_write_is_tried_again(path, monkeypatch):
    def fill_disk_once(result):
        monkeypatch.setattr(np, "savez", write_and_fail if result.generations == 1 else savez)

    savez = np.savez
    monkeypatch.setattr("deap_cmla.optimize.reporting.SAVE_SECONDS", 0)
    with pytest.warns(UserWarning, match="will try again"):
        assert run(path, max_evals=300, callback=fill_disk_once).reason == "max_evals"
    assert run(path).evaluations == 300


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"objective": lambda x: 20 - x.sum()}, "the objective has changed"),
        ({"objective": lambda x: (x.sum(), 0)}, "the objective has changed"),
        ({"objective": lambda x: Constrained(x.sum(), 1)}, "violation is 1, and was 0"),
        ({"constraints": lambda x: x.sum() - 5}, "a constraint has changed"),
    ],
)
def test_a_changed_function_is_refused_and_the_file_kept(path, options, cause):
    run(path, constraints=lambda x: x.sum() - 25)
    before = path.read_bytes()
    with pytest.raises(CheckpointError, match=cause):
        run(path, max_evals=200, **{"constraints": lambda x: x.sum() - 25} | options)
    assert path.read_bytes() == before


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("first_budget", [10, 600])
def test_a_noisy_objective_resumes(path, first_budget, noisy):
    def objective(x):
        return x.sum() + rng.normal()

    rng = np.random.default_rng(0)
    for budget in first_budget, 700, 800:
        assert run(path, objective, budget, noisy=noisy).evaluations == budget
    with pytest.raises(CheckpointError, match="the objective has changed"):
        run(path, lambda x: -objective(x), 900, noisy=noisy)


def test_a_second_run_on_one_path_is_refused_until_the_first_is_killed(path):
    script = (
        "import sys, time, deap_cmla\n"
        "wait = lambda x: print(flush=True) or time.sleep(200)\n"
        "deap_cmla.maximize(wait, deap_cmla.PBIL(30, seed=1), checkpoint=sys.argv[1])"
    )
    with subprocess.Popen([sys.executable, "-c", script, path], stdout=subprocess.PIPE) as first:
        try:
            assert first.stdout.readline()
            for second in lambda: run(path), lambda: checkpoint.save(PBIL(30, seed=1), path):
                with pytest.raises(CheckpointError, match="in use by another run"):
                    second()
        finally:
            first.kill()
    assert run(path).evaluations == 100


@pytest.mark.parametrize("source", ["objective", "callback"])
def test_sigterm_saves_every_evaluation_and_then_terminates(path, source):
    script = f"""
import signal, sys, deap_cmla
calls = []
def terminate(source):
    if source == {source!r}:
        signal.raise_signal(signal.SIGTERM)
def objective(x):
    if len(calls) == 85:
        terminate("objective")
    calls.append(print("call"))
    return x.sum()
callback = lambda result: terminate("callback")
deap_cmla.maximize(objective, deap_cmla.PBIL(30, seed=1), checkpoint=sys.argv[1], callback=callback)
"""
    process = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert process.returncode == 128 + signal.SIGTERM, process.stderr
    call_count = 85 if source == "objective" else PBIL(30).lambda_
    assert run(path, max_evals=1).evaluations == process.stdout.count("call") == call_count


def test_another_numpy_version_is_reported(path):
    run(path)
    path.write_bytes(replace_in_header(path.read_bytes(), numpy_version="1.26.4"))
    with pytest.warns(UserWarning, match="NumPy 1.26.4"):
        assert run(path).evaluations == 100


@pytest.mark.parametrize(
    ("other_run", "difference"),
    [
        (
            lambda path: maximize(fail_if_called, UMDA(30, seed=1), checkpoint=path),
            "strategy is PBIL",
        ),
        (lambda path: maximize(fail_if_called, PBIL(31, seed=1), checkpoint=path), "space"),
        (lambda path: maximize(fail_if_called, PBIL(30, seed=2), checkpoint=path), "seed is 1"),
        (lambda path: maximize(fail_if_called, PBIL(30, mu=2, seed=1), checkpoint=path), "lambda_"),
        (
            lambda path: minimize(fail_if_called, PBIL(30, seed=1), checkpoint=path),
            "aim is maximize",
        ),
        (lambda path: run(path, benchmarks.LeadingOnes()), "problem"),
        (lambda path: run(path, fail_if_called, noisy=True), "noisy"),
        (lambda path: run(path, fail_if_called, constraints=fail_if_called), "constraints"),
        (lambda path: checkpoint.save(UMDA(30, seed=1), path), "strategy"),
        (lambda path: checkpoint.load(path, UMDA(30, seed=1)), "strategy"),
    ],
)
def test_another_runs_file_is_refused_and_kept(path, other_run, difference):
    run(path, benchmarks.MaxOnes())
    before = path.read_bytes()
    with pytest.raises(CheckpointError, match=f"belongs to another run.*{difference}"):
        other_run(path)
    assert path.read_bytes() == before


def test_long_spaces_are_told_apart_by_their_ends(path):
    checkpoint.save(PBIL(Choice([*range(500), "a"])), path)
    with pytest.raises(CheckpointError, match="space"):
        checkpoint.load(path, PBIL(Choice([*range(500), "b"])))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"my notes",
        lambda data: replace_in_header(data, format="another program"),
        lambda data: pickle.dumps(PBIL(30, seed=1)),
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b'"evaluations": 100', b'"evaluations": 900'),
    ],
    ids=["empty", "text", "format", "pickle", "truncated", "edited"],
)
def test_a_damaged_file_is_refused_and_kept(path, damage):
    run(path)
    path.write_bytes(damaged := damage(path.read_bytes()))
    for action in (
        lambda: run(path, fail_if_called),
        lambda: checkpoint.save(PBIL(30, seed=1), path),
    ):
        with pytest.raises(CheckpointError, match="damaged, or is not a checkpoint"):
            action()
    assert path.read_bytes() == damaged


def test_a_damaged_shape_is_noticed(path):
    checkpoint.save(PBIL(9000, seed=1), path)
    path.write_bytes(path.read_bytes().replace(b"(9000,)", b"(1000,)"))
    with pytest.raises(CheckpointError, match="checksum"):
        checkpoint.load(path, PBIL(9000, seed=1))


def test_a_flipped_bit_is_refused_or_harmless(path):
    run(path)
    data, expected = path.read_bytes(), repr(run(None, max_evals=200))
    rng, refused = np.random.default_rng(0), 0
    for index in rng.choice(len(data), 60, replace=False):
        flipped = bytearray(data)
        flipped[index] ^= 1 << rng.integers(8)
        path.write_bytes(flipped)
        try:
            assert repr(run(path, max_evals=200)) == expected
        except CheckpointError:
            refused += 1
    assert refused > 30


def test_a_later_format_asks_for_an_upgrade(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint.file, "VERSION", checkpoint.file.VERSION + 1)
        run(path)
    with pytest.raises(CheckpointError, match="upgrade"):
        run(path, fail_if_called)


def test_deaps_loop_resumes_from_a_save_between_generate_and_update(path, toolbox_for):
    def finish(strategy):
        toolbox = toolbox_for(strategy, benchmarks.MaxOnes())
        return algorithms.eaGenerateUpdate(toolbox, 4, verbose=False)[0]

    strategy = PBIL(30, seed=1)
    finish(strategy)
    toolbox_for(strategy, fail_if_called).generate()
    checkpoint.save(strategy, path)
    strategy.retract()
    assert finish(checkpoint.load(path, PBIL(30, seed=1))) == finish(strategy)


class Population(Saved):
    def __init__(self):
        self.sizes = []


class Generation(Saved):
    def __init__(self, size):
        self.size = size


class CustomEDA(Univariate):
    def __init__(self):
        super().__init__(20, margin=None, seed=1)
        self._population = Population()

    def _plan(self):
        self._population.sizes.append(Generation(10 + len(self._population.sizes)))
        return self._population.sizes[-1].size

    def _learn(self, candidates, fitness):
        self._model.blend(candidates[fitness[:, 1].argsort()[-3:]], 0.3)


def test_a_users_classes_may_have_the_names_of_ours(path):
    maximize(np.sum, CustomEDA(), max_evals=50, checkpoint=path)
    resumed = maximize(np.sum, strategy := CustomEDA(), max_evals=150, checkpoint=path)
    assert repr(resumed) == repr(maximize(np.sum, CustomEDA(), max_evals=150))
    assert type(strategy._population.sizes[0]) is Generation


def test_a_typo_neither_spoils_a_run_nor_outlives_its_correction(path):
    with pytest.raises(AttributeError):
        run(path, lambda x: x.summ(), on_error="worst")
    assert repr(run(path, on_error="worst")) == repr(run(None))
    with pytest.raises(CheckpointError, match="fails with AttributeError"):
        run(path, lambda x: x.summ(), max_evals=300, on_error="worst")
    assert repr(run(path, max_evals=300)) == repr(run(None, max_evals=300))


def test_discrete_noise_in_a_later_value_or_a_constraint_resumes(path):
    def objective(x):
        return Constrained((x.sum(), rng.integers(2)), rng.random() < 0.6)

    rng = np.random.default_rng(0)
    for budget in range(300, 310):
        assert run(path, objective, budget, noisy=True).evaluations == budget


def test_a_changed_objective_is_noticed_when_the_best_is_a_prior_trial(path):
    run(path, prior_trials=[([1] * 30, 30)])
    with pytest.raises(CheckpointError, match="the objective has changed"):
        run(path, lambda x: -x.sum())
