import csv
import gc
import json
import math
import weakref
from functools import partial

import numpy as np
import pytest
from scipy import stats
from scoop_launch import run_under_scoop

from deap_cmla import CCEA, CMLA, PBIL, Binary, Choice, Real, Space, benchmarks, maximize
from deap_cmla.experiments import (
    Run,
    Study,
    compare,
    interval,
    marginal_history,
    run_each,
    write_csv,
)

STRATEGIES = {"PBIL": partial(PBIL, 20), "CCEA": lambda seed: CCEA(20, seed=seed)}
MAX_ONES = benchmarks.MaxOnes()

UNDER_SCOOP = """
import json, os, time
from functools import partial
from deap_cmla import CCEA, PBIL, experiments, parallel

def objective(bits):
    open(f"pid{os.getpid()}", "w").close()
    time.sleep(0.0002)
    return bits.sum()

if __name__ == "__main__":
    while len(set(parallel.scoop_map(lambda _: time.sleep(0.01) or os.getpid(), "abcd"))) < 2:
        pass
    strategies = {"PBIL": partial(PBIL, 20), "CCEA": lambda seed: CCEA(20, seed=seed)}
    study = experiments.compare(objective, strategies, seeds=4, max_evals=300)
    logs = {label: [run.best.tolist() for run in runs] for label, runs in study.runs.items()}
    print("REPORT", json.dumps(logs))
"""


def get_best_values(study):
    return {label: [run.best.tolist() for run in runs] for label, runs in study.runs.items()}


def create_run(evaluations, best):
    return Run(0, np.arange(len(best)) + 1, np.array(evaluations), np.array(best, float), "target")


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.fixture(scope="module")
def serial():
    return compare(MAX_ONES, STRATEGIES, seeds=4, max_evals=300)


def test_a_run_is_that_of_maximize(serial):
    result = maximize(MAX_ONES, PBIL(20, seed=2), max_evals=300)
    run = serial.runs["PBIL"][2]
    assert (run.seed, run.reason, run.generations[0]) == (2, "max_evals", 1)
    assert [run.evaluations.tolist(), run.best.tolist()] == list(
        result.logbook.select("evals", "best")
    )
    assert serial.final("PBIL")[2] == result.value


def test_a_study_keeps_no_history():
    histories, live_counts = [], []

    def create_strategy(seed):
        live_counts.append(sum(history() is not None for history in histories))
        strategy = PBIL(20, seed=seed)
        histories.append(weakref.ref(strategy.history))
        return strategy

    # Reference counting alone must free them, since a few large arrays trigger no collection.
    gc.disable()
    try:
        study = compare(MAX_ONES, {"PBIL": create_strategy}, seeds=6, max_evals=50)
    finally:
        gc.enable()
    assert len(study.runs["PBIL"]) == 6
    assert max(live_counts) <= 1 and not any(history() for history in histories)


def test_workers_give_the_serial_study(serial):
    assert get_best_values(
        compare(MAX_ONES, STRATEGIES, seeds=4, max_evals=300, workers=2)
    ) == get_best_values(serial)


def test_a_map_gets_the_runs(serial):
    def recording_map(function, tasks):
        recording_map.used = True
        return list(map(function, tasks))

    assert get_best_values(
        compare(MAX_ONES, STRATEGIES, seeds=4, max_evals=300, map=recording_map)
    ) == get_best_values(serial)
    assert recording_map.used


def test_scoop_spreads_the_runs_and_gives_the_serial_study(serial, tmp_path):
    (tmp_path / "study.py").write_text(UNDER_SCOOP)
    output = run_under_scoop(tmp_path / "study.py", marker="REPORT", cwd=tmp_path)
    assert json.loads(output.partition("REPORT")[2]) == get_best_values(serial)
    assert len(list(tmp_path.glob("pid*"))) == 2


def test_progress_counts_the_runs(capsys):
    assert list(run_each(abs, range(-3, 0), progress=True)) == [3, 2, 1]
    assert "/3" in capsys.readouterr().err


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_finished_runs_survive_an_error(error):
    def objective(bits):
        objective.calls += 1
        if objective.calls > 250:
            raise error
        return bits.sum()

    objective.calls = 0
    with pytest.raises(error) as raised:
        compare(objective, STRATEGIES, seeds=5, max_evals=100)
    assert [len(runs) for runs in raised.value.study.runs.values()] == [1, 1]


def test_minimising_with_several_scores():
    study = compare(lambda x: (x.sum(), 7), STRATEGIES, seeds=[5, 9], aim="minimize", target=(0, 7))
    assert study.final("PBIL").tolist() == [0, 0]
    final_counts = [run.evaluations[-1] for run in study.runs["PBIL"]]
    assert study.evaluations_to("PBIL", 0).tolist() == final_counts
    assert np.isinf(study.evaluations_to("PBIL", -1)).all()


def test_an_infeasible_score_is_no_best():
    study = compare(MAX_ONES, STRATEGIES, seeds=2, max_evals=50, constraints=lambda x: 1)
    assert np.isnan(study.final("PBIL")).all()


def test_every_run_gets_the_warm_start():
    study = compare(MAX_ONES, STRATEGIES, seeds=2, max_evals=1, warm_start=iter([[1] * 20]))
    assert get_best_values(study) == {"PBIL": [[20], [20]], "CCEA": [[20], [20]]}


def test_curves_align_runs_of_different_lengths():
    study = Study({"a": [create_run([10, 20, 30], [1, 3, 5]), create_run([15, 25], [3, 9])]})
    assert study.curve("a").mean.tolist() == [2, 6, 7]
    curve = study.curve("a", "evaluations")
    assert curve.x.tolist() == [10, 15, 20, 25, 30]
    np.testing.assert_array_equal(curve.mean, [math.nan, 2, 3, 6, 7])
    assert study.evaluations_to("a", 4).tolist() == [30, 25]


def test_a_long_curve_is_thinned_and_keeps_its_ends():
    steps = np.arange(1, 5001)
    curve = Study({"a": [create_run(steps, steps)]}).curve("a")
    assert (len(curve.x), curve.mean[0], curve.mean[-1]) == (1000, 1, 5000)


@pytest.mark.parametrize("scale", [1, 1e200])
def test_the_interval_is_students(scale):
    values = np.random.default_rng(0).normal(size=(7, 3))
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    np.testing.assert_allclose(interval(values * scale)[1:], np.multiply(expected, scale))


def test_intervals_without_spread():
    assert interval([3, 3]) == (3, 3, 3)
    assert np.isnan(interval([3])[1:]).all()


def test_csv_files_hold_the_numbers(serial, tmp_path):
    serial.to_csv(tmp_path / "new" / "runs.csv")
    serial.curves_to_csv(tmp_path / "curves.csv", "evaluations")
    assert read_csv(tmp_path / "new" / "runs.csv")[-1] == [
        "CCEA",
        "3",
        "8",
        "300",
        str(serial.final("CCEA")[3]),
    ]
    header, *rows = read_csv(tmp_path / "curves.csv")
    assert header == ["label", "evaluations", "mean", "low", "high"]
    written = [list(map(float, row[1:])) for row in rows if row[0] == "PBIL"]
    np.testing.assert_array_equal(written, np.transpose(serial.curve("PBIL", "evaluations")))


def test_text_stays_text_in_csv(tmp_path):
    formulas, plain = ["=1+1", "+1", "-x", "@a", "\tx", "\rx", " =1"], ['a,"b"\n=c', "λ"]
    write_csv(tmp_path / "table.csv", formulas, [plain, [-1, np.float64(-0.5)]])
    assert read_csv(tmp_path / "table.csv") == [
        [f"'{text}" for text in formulas],
        plain,
        ["-1", "-0.5"],
    ]


def test_marginal_history():
    history = marginal_history(MAX_ONES, strategy := CMLA(5, seed=1), 3)
    assert history.shape == (4, 5, 2)
    assert (history[0] == 0.5).all()
    assert (history[-1] == strategy.marginals).all()
    space = Space([Binary(), Choice([1, 2, 3]), Real(0, 1)])
    mixed = marginal_history(sum, PBIL(space, seed=1), 2, aim="minimize")
    assert np.isnan(mixed[-1]).sum(axis=1).tolist() == [1, 0, 3]
    assert mixed[-1, 0, 0] > 0.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"strategies": {"a": PBIL(5)}}, r"strategies\['a'\] must be a function"),
        ({"strategies": [PBIL]}, "strategies must be a dict"),
        ({"strategies": {"a": partial(PBIL, 5), "b": partial(PBIL, 5, mu=0)}}, "mu must be"),
        ({"strategies": {"a": lambda seed: PBIL(5, seed=1)}}, "must pass its argument"),
        ({"seeds": 0}, "seeds"),
        ({"seeds": [1, 1]}, "different seeds"),
        ({"seeds": 10**12}, "seeds"),
        ({"aim": "max"}, "aim"),
        ({"checkpoint": "run"}, "no checkpoint"),
        ({"max_eval": 5}, "max_eval"),
        ({"workers": 2, "map": map}, "not both"),
    ],
)
def test_invalid_arguments_are_named_before_any_evaluation(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare(lambda x: 1 / 0, **{"strategies": STRATEGIES} | arguments)


def test_an_unknown_label_is_named(serial):
    with pytest.raises(ValueError, match="'PBIL', 'CCEA', got 'CGA'"):
        serial.only("CGA")


def test_marginal_history_forwards_evaluation_options():
    plain = marginal_history(sum, PBIL(5, seed=1), 2)
    for option in {"map": map}, {"workers": 1}, {"progress": True}:
        assert (marginal_history(sum, PBIL(5, seed=1), 2, **option) == plain).all()
    with pytest.raises(TypeError, match="takes no callback"):
        marginal_history(sum, PBIL(5), 2, callback=print)
