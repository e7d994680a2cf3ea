"""`maximize` and `minimize`: when they stop, what they return, and their options."""

import inspect
import io
import itertools
import math
import pydoc
import signal
import sys
import threading

import numpy as np
import pytest

from deap_cmla import (
    CGA,
    CMLA,
    PBIL,
    UMDA,
    Binary,
    Choice,
    Constrained,
    Integer,
    Real,
    benchmarks,
    maximize,
    minimize,
)
from deap_cmla.optimize import state as state_module


def create_pbil(space=30):
    return PBIL(space, lambda_=20, seed=1)


def count_calls(score=np.sum, **at_call):
    """`score` with a list of what it returned. `on_7=action` runs `action` in the seventh call."""

    def objective(x):
        at_call.get(f"on_{len(objective.scores) + 1}", lambda: None)()
        objective.scores.append(score(x))
        return objective.scores[-1]

    objective.scores = []
    return objective


def raise_sigint():
    signal.raise_signal(signal.SIGINT)


def raise_os_error():
    raise OSError("no licence")


@pytest.fixture(autouse=True)
def _default_ctrl_c():
    # A shell starts background jobs with SIGINT ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.parametrize(
    ("limit", "reason", "evaluations"),
    [
        ({}, "max_evals", 10_000),
        ({"max_evals": 33}, "max_evals", 33),
        ({"max_evals": 1e2}, "max_evals", 100),
        # Each probe for noise is one more evaluation: after 20, 80, 320 and so on.
        ({"max_generations": 10}, "max_generations", 202),
        ({"target": 7}, "target", 21),
        ({"target": 7, "max_generations": 1}, "target", 20),
        ({"target": 7, "max_evals": 3}, "target", 3),
        ({"target": 8, "max_evals": 50}, "max_evals", 50),
        ({"stall_evals": 50}, "stall", 81),
        ({"callback": lambda result: result.generations == 3}, "callback", 61),
    ],
)
def test_each_stop(limit, reason, evaluations):
    result = maximize(objective := count_calls(lambda x: 7), create_pbil(), **limit)
    assert (result.reason, result.evaluations) == (reason, evaluations)
    assert len(objective.scores) == evaluations


def test_time_runs_out_inside_a_generation(monkeypatch):
    objective = count_calls()
    for clock in "time.monotonic", "deap_cmla.parallel.outcome.perf_counter":
        monkeypatch.setattr(clock, lambda: len(objective.scores))
    result = maximize(objective, create_pbil(), max_seconds=7)
    assert (result.reason, result.evaluations) == ("max_seconds", 7)
    assert result.value == max(objective.scores)


def test_minimize_mirrors_maximize():
    low = minimize(lambda x: (5 - x.sum(), x[0]), create_pbil(), target=(-23, 1))
    high = maximize(lambda x: (x.sum() - 5, -x[0]), create_pbil(), target=(23, -1))
    assert (low.x.tolist(), low.evaluations) == (high.x.tolist(), high.evaluations)
    assert low.value == (5 - low.x.sum(), low.x[0]) <= (-23, 1)


def test_a_strategy_keeps_its_direction():
    maximize(np.sum, strategy := create_pbil(), max_evals=5)
    with pytest.raises(ValueError, match="cannot minimize"):
        minimize(raise_os_error, strategy)


def test_an_infeasible_value_does_not_reach_the_target():
    result = maximize(
        lambda x: Constrained(x.sum(), 31 - x.sum()), create_pbil(), target=0, max_evals=2000
    )
    assert (result.reason, result.feasible, result.violation) == ("max_evals", False, 1)


def test_the_callback_sees_each_generation_and_only_true_ends_the_run():
    seen = []
    result = maximize(np.sum, create_pbil(), max_evals=70, callback=lambda r: seen.append(r) or 12)
    assert result.reason == "max_evals"
    assert [(r.evaluations, len(r.logbook), r.reason) for r in seen] == [
        (20, 1, "running"),
        (41, 2, "running"),
        (61, 3, "running"),
    ]


def test_the_logbook_follows_the_best():
    result = minimize(objective := count_calls(), create_pbil(), max_evals=50)
    assert result.logbook.select("gen", "nevals", "evals") == (
        [0, 1, 2],
        [20, 21, 9],
        [20, 41, 50],
    )
    assert result.logbook.select("best") == [min(objective.scores[:n]) for n in (20, 41, 50)]
    assert str(result.logbook).split()[:5] == ["gen", "nevals", "evals", "best", "feasible"]


def test_a_long_logbook_is_thinned(monkeypatch):
    monkeypatch.setattr(state_module, "MAX_LOG_ROWS", 10)
    logbook = maximize(np.sum, CGA(10, seed=1), max_generations=100).logbook
    assert logbook.select("gen") == [15, 31, 47, 63, 79, 95, 99]


@pytest.mark.parametrize("options", [{}, {"cache": True}, {"on_error": "worst"}])
def test_ctrl_c_returns_the_result_so_far_and_the_run_can_go_on(options):
    strategy, objective = create_pbil(), count_calls(on_28=raise_sigint)
    result = maximize(objective, strategy, **options)
    assert (result.reason, result.evaluations) == ("interrupted", 27)
    assert result.value == max(objective.scores)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    maximize(rest := count_calls(), strategy, max_evals=73, **options)
    maximize(whole := count_calls(), create_pbil(), max_evals=100, **options)
    assert objective.scores + rest.scores == whole.scores


def test_ctrl_c_waits_until_the_strategy_has_learnt():
    class Interrupted(PBIL):
        def _learn(self, candidates, fitness):
            raise_sigint()
            super()._learn(candidates, fitness)

    result = maximize(np.sum, strategy := Interrupted(30, lambda_=20, seed=1))
    maximize(np.sum, reference := create_pbil(), max_generations=1)
    assert (result.reason, result.evaluations) == ("interrupted", 20)
    assert (strategy.marginals == reference.marginals).all()


def test_a_run_outside_the_main_thread():
    results = []
    thread = threading.Thread(
        target=lambda: results.append(maximize(np.sum, create_pbil(), max_evals=9))
    )
    thread.start()
    thread.join()
    assert results[0].evaluations == 9


@pytest.mark.parametrize("source", ["objective", "constraints", "repair", "callback"])
def test_an_exception_carries_the_result_so_far(source):
    objective = count_calls(**{"on_42": raise_os_error} if source == "objective" else {})
    options = {
        "objective": {},
        "constraints": {"constraints": count_calls(lambda x: 0, on_45=raise_os_error)},
        "repair": {"repair": count_calls(lambda x: x, on_45=raise_os_error)},
        "callback": {"callback": count_calls(lambda result: None, on_2=raise_os_error)},
    }
    with pytest.raises(OSError, match="no licence") as caught:
        maximize(objective, create_pbil(), **options[source])
    result = caught.value.result
    assert (result.reason, result.evaluations, result.value) == ("error", 41, max(objective.scores))


@pytest.mark.parametrize("outcome", [None, "3", (), [[1, 2], [3, 4]], 1j])
def test_a_result_that_is_no_score_is_refused_after_those_before_it(outcome):
    outcomes = itertools.chain([1, 5, 2], itertools.repeat(outcome))
    with pytest.raises(TypeError, match="objective's result") as caught:
        maximize(lambda x: next(outcomes), create_pbil())
    assert caught.value.result.value == 5


def test_an_objective_may_reuse_its_result():
    reused = np.zeros(2)

    def objective(x):
        reused[:] = x.sum(), x[0]
        return reused

    result = maximize(objective, create_pbil(), max_evals=100)
    assert result.value == (result.x.sum(), result.x[0])


@pytest.mark.parametrize("budget", [2, 42, 500])
@pytest.mark.parametrize(
    "outcome",
    [
        lambda a, b: a,
        lambda a, b: (a, b),
        lambda a, b: Constrained(a, b - 2),
        lambda a, b: Constrained((b, a), (a - 9, b < 4)),
    ],
    ids=["one score", "two scores", "a constraint", "two of each"],
)
def test_a_vectorised_objective_gives_the_same_run(outcome, budget):
    def objective(x):
        return outcome(x["on"].sum(axis=-1) + x["depth"], x["depth"] * (x["kind"] == "b"))

    space = {"on": Binary(9), "kind": Choice(["a", "b"]), "depth": Integer(1, 5)}
    one, many = (
        minimize(objective, create_pbil(space), max_evals=budget, vectorized=flag)
        for flag in (False, True)
    )
    assert (repr(many), list(many.logbook)) == (repr(one), list(one.logbook))


def test_a_vectorised_objective_may_write_to_its_argument():
    def mutate_argument(rows):
        scores = rows.sum(axis=1)
        rows[:] = 0
        return scores

    assert maximize(mutate_argument, create_pbil(), vectorized=True, max_evals=2000).x.sum() == 30


def test_a_scalar_objective_declared_vectorised_is_refused():
    with pytest.raises(ValueError, match="for each of 20 candidates"):
        maximize(np.sum, create_pbil(), vectorized=True)


def test_a_repair_may_reuse_its_result_but_not_leave_the_space():
    reused = np.zeros(30)

    def repair(x):
        reused[:] = x
        return reused

    plain = maximize(np.sum, create_pbil(), max_evals=100)
    assert repr(maximize(np.sum, create_pbil(), repair=repair, max_evals=100)) == repr(plain)
    with pytest.raises(ValueError, match=r"within Binary.*got 2"):
        maximize(np.sum, create_pbil(), repair=lambda x: 2 * x)


def test_a_benchmark_with_its_own_call_is_called():
    class Negated(benchmarks.MaxOnes):
        def __call__(self, individual):
            return (-super().__call__(individual)[0],)

    assert maximize(Negated(), create_pbil(10), max_evals=1000).x.sum() == 0


def test_any_map_gives_the_same_run():
    mapped = maximize(np.sum, create_pbil(), max_evals=90, map=lambda f, items: [*map(f, items)])
    assert repr(mapped) == repr(maximize(np.sum, create_pbil(), max_evals=90))


@pytest.mark.parametrize("vectorized", [False, True])
def test_the_cache_changes_only_the_evaluation_count(vectorized):
    evaluated_rows = []

    def objective(x):
        evaluated_rows.extend(map(tuple, np.atleast_2d(x)))
        return x @ np.arange(12)

    options = {
        "max_generations": 40,
        "vectorized": vectorized,
        "constraints": lambda x: x.sum() - 6,
    }
    plain = maximize(objective, create_pbil(12), **options)
    asked, evaluated_rows = evaluated_rows, []
    cached = maximize(objective, create_pbil(12), cache=True, **options)
    assert evaluated_rows == list(dict.fromkeys(asked))
    assert cached.evaluations == len(evaluated_rows) < plain.evaluations / 2
    assert cached.logbook.select("best") == plain.logbook.select("best")


def test_the_cache_says_why_nothing_new_is_left():
    small = maximize(np.sum, create_pbil(3), cache=True)
    assert (small.reason, small.evaluations) == ("exhausted", 8)
    assert maximize(np.sum, UMDA(30, margin=0, seed=1), cache=True).reason == "converged"


def test_noise_does_not_reward_one_lucky_score():
    rng = np.random.default_rng(0)

    def objective(name):
        return {"steady": 1.0, "poor": 0.0}.get(name, 4 * rng.normal() - 1)

    space = Choice(["poor", "steady", "wild"])
    for noisy in False, True:
        result = maximize(objective, create_pbil(space), max_evals=3000, noisy=noisy)
        assert (result.x, result.value) == ("steady", 1)


def test_under_noise_a_target_needs_repeated_evidence():
    scores = itertools.chain([100], itertools.repeat(0))
    result = maximize(lambda x: next(scores), create_pbil(), noisy=True, target=50, max_evals=500)
    assert (result.reason, result.value) == ("max_evals", 0)


def test_under_noise_the_first_feasible_candidate_leads():
    constraint = count_calls(lambda x: len(constraint.scores) == 200)
    assert maximize(
        np.sum, create_pbil(), noisy=True, constraints=constraint, max_evals=201
    ).feasible


@pytest.mark.parametrize("options", [{}, {"cache": True}, {"noisy": True}])
def test_failures_are_counted_and_the_first_hundred_listed(options):
    scores = [5]
    result = minimize(
        lambda x: scores.pop(), create_pbil(), on_error="worst", max_evals=150, **options
    )
    assert (result.value, result.evaluations, result.failed, len(result.failures)) == (
        5,
        150,
        149,
        100,
    )


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("max_evals", [30, 10_000])
def test_the_first_error_is_raised_if_every_call_fails(max_evals, vectorized):
    with pytest.raises(AttributeError, match="summ") as caught:
        maximize(
            lambda x: x.summ(),
            create_pbil(),
            on_error="worst",
            max_evals=max_evals,
            vectorized=vectorized,
        )
    assert caught.value.result.evaluations == min(max_evals, 500)


@pytest.mark.parametrize("outcome", [None, "3", (), pytest.param(10**400, id="huge"), {"score": 1}])
def test_a_result_that_is_no_score_can_count_as_a_failure(outcome):
    objective = count_calls(lambda x: outcome if x[0] and objective.scores else x.sum())
    result = maximize(objective, create_pbil(10), on_error="worst", max_evals=400)
    assert result.value == 9
    assert result.failed == sum(score is outcome for score in objective.scores) > 0


def test_an_error_names_the_candidate():
    with pytest.raises(ZeroDivisionError, match=r"The candidate is \{'n': 0}"):
        maximize(lambda x: 1 / x["n"], {"n": Integer(0, 5)}, seed=1)


@pytest.mark.parametrize("space", [5, Integer(1, 32), {"a": Integer(1, 8), "b": Choice([*"abcd"])}])
def test_the_default_strategy_ends_when_the_space_is_exhausted(space):
    result = maximize(lambda x: hash(repr(x)) % 7, space, target=99, seed=1)
    assert result.reason == "exhausted"
    assert len(set(map(repr, result.history.to_batch().candidates))) == 32
    assert result.evaluations <= 32 + 8 + 3


def test_a_noisy_space_is_not_exhausted():
    rng = np.random.default_rng(0)
    result = maximize(lambda x: x.sum() + rng.normal(), 2, max_evals=600, seed=1)
    assert (result.reason, result.x.tolist()) == ("max_evals", [1, 1])


@pytest.mark.filterwarnings("ignore:the search cannot tell")
@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(("optimize", "sign"), [(maximize, 1), (minimize, -1)])
def test_integers_above_2_to_the_53_are_reported_exactly(optimize, sign, vectorized):
    def run(target):
        def objective(x):
            return sign * (2**60 + x.sum(axis=-1))

        return optimize(objective, 6, target=sign * target, vectorized=vectorized, seed=1)

    assert (run(2**60 + 7).reason, run(2**60 + 6).reason) == ("exhausted", "target")
    assert run(2**60 + 7).value == sign * (2**60 + 6)


@pytest.mark.filterwarnings("error")
def test_the_largest_integer_works_as_a_penalty():
    result = minimize(
        lambda x: sys.maxsize if x[:3].any() else 0.5 + x.sum(), create_pbil(12), target=0.5
    )
    assert result.value == 0.5


@pytest.mark.parametrize(
    "wrap", [np.atleast_1d, np.atleast_2d, lambda v: (np.array([v]),), lambda v: [np.array([[v]])]]
)
def test_a_one_element_array_is_a_score(wrap):
    expected = maximize(np.sum, create_pbil(), max_evals=60)
    assert repr(maximize(lambda x: wrap(x.sum()), create_pbil(), max_evals=60)) == repr(expected)
    result = maximize(lambda x: (np.array([x.sum()]), 1), create_pbil(), max_evals=60)
    assert result.value == (expected.value, 1)


def test_a_failure_ranks_below_an_infeasible_candidate():
    def objective(x):
        return Constrained(x.sum(), 1) if x[0] else raise_os_error()

    result = minimize(objective, create_pbil(10), on_error="worst", max_evals=1000)
    assert (result.value, result.feasible) == (1, False)


@pytest.mark.parametrize("options", [{}, {"cache": True}, {"noisy": True}])
def test_a_warm_start_of_named_values(options):
    known = {"rate": 0.123456789, "kind": None}
    space = {"rate": Real(1e-3, 1, log=True), "kind": Choice(["a", None])}
    result = maximize(
        lambda x: x == known, create_pbil(space), warm_start=[known], max_evals=99, **options
    )
    assert (result.x, result.value) == (known, 1)


def test_a_warm_start_inside_a_generation_is_reached_or_refused():
    maximize(np.sum, strategy := CMLA(30, collaborators=1, seed=1), max_evals=7)
    with pytest.raises(ValueError, match="the 53 that end the current generation"):
        maximize(raise_os_error, strategy, warm_start=[[1] * 30], max_evals=53)
    assert maximize(np.sum, strategy, warm_start=[[1] * 30], max_evals=54).value == 30


@pytest.mark.parametrize(
    ("terminal", "progress", "shown"),
    [(True, None, True), (False, None, False), (True, False, False), (False, True, True)],
)
def test_progress_is_shown_on_a_terminal_only(monkeypatch, capsys, terminal, progress, shown):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    maximize(np.sum, create_pbil(), max_evals=50, progress=progress)
    assert "/50" in stream.getvalue() if shown else not stream.getvalue()
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_evals": 0}, "max_evals.*got 0"),
        ({"max_generations": 2.5}, "max_generations.*got 2.5"),
        ({"max_seconds": -1}, "max_seconds.*got -1"),
        ({"stall_evals": "5"}, "stall_evals.*got '5'"),
        ({"target": math.nan}, "target.*got nan"),
        ({"callback": 3}, "callback.*got 3"),
        ({"on_error": "skip"}, "on_error.*'raise', 'worst', got 'skip'"),
        ({"progress": "yes"}, "progress.*got 'yes'"),
        ({"cache": True, "noisy": True}, "exclude"),
        ({"cache": True, "strategy": create_pbil().configure(noisy=True)}, "exclude"),
        ({"seed": 1}, "its own seed"),
        ({"strategy": PBIL}, r"an instance, such as PBIL\(100\)"),
        ({"f": 3}, "objective.*got 3"),
        ({"constraints": [0]}, "constraints.*got 0"),
        ({"warm_start": [1] * 30}, "30 numbers, got 1"),
        ({"warm_start": [[1] * 30] * 3, "max_evals": 2}, "3 candidates of the warm start"),
        ({"max_eval": 5}, "max_eval"),
    ],
)
def test_bad_arguments_raise_before_any_evaluation(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        maximize(**{"f": lambda x: raise_os_error(), "strategy": create_pbil()} | options)


@pytest.mark.parametrize("entry_point", [maximize, minimize])
def test_help_shows_the_real_signature(entry_point):
    assert list(inspect.signature(entry_point).parameters)[:3] == ["f", "strategy", "max_evals"]
    assert f"{entry_point.__name__}(" in pydoc.render_doc(entry_point, renderer=pydoc.plaintext)
    assert "stall_evals" in inspect.getdoc(entry_point)


@pytest.mark.parametrize("option", ["repair", "constraints"])
def test_stop_iteration_from_a_repair_or_constraint_is_an_error(option):
    function = count_calls(lambda x: x if option == "repair" else 0, on_45=lambda: next(iter(())))
    with pytest.raises((RuntimeError, StopIteration)) as caught:
        maximize(np.sum, create_pbil(), max_evals=100, **{option: function})
    assert caught.value.result.evaluations == 41


def test_a_constraint_that_writes_to_its_argument_does_not_affect_the_next():
    def mutate_argument(x):
        x[:] = 0
        return True

    result = maximize(
        np.sum, create_pbil(6), constraints=[mutate_argument, lambda x: x.sum() - 2], max_evals=200
    )
    assert (result.value, result.feasible) == (2, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"repair": lambda x: None}, "the repair's result must be 3 numbers, got None"),
        ({"repair": lambda x: x + 2}, "in the repair's result, 'x' must be within"),
        ({"warm_start": [1, 0, 1]}, "a candidate of warm_start must be 3 numbers, got 1"),
    ],
)
def test_an_error_says_where_a_bad_candidate_came_from(options, message):
    with pytest.raises(ValueError, match=message):
        maximize(np.sum, create_pbil(3), **options)


def test_a_constrained_for_each_row_is_not_read_as_two_scores():
    with pytest.raises(TypeError, match="one Constrained of arrays"):
        maximize(
            lambda rows: [Constrained(x.sum(), 1) for x in rows], create_pbil(), vectorized=True
        )


def test_under_noise_a_lucky_first_score_does_not_stall_a_run_that_improves():
    luck = itertools.chain([1000], itertools.repeat(0))
    result = maximize(lambda x: x.sum() + next(luck), create_pbil(60), noisy=True, stall_evals=200)
    assert result.reason == "stall"
    assert result.value >= 55


def test_sys_exit_in_a_worker_can_count_as_a_failure():
    def objective(x):
        return sys.exit(3) if x[0] else x.sum()

    result = maximize(objective, 3, workers=2, on_error="worst", seed=1)
    assert (result.value, result.failures[0].error) == (
        2,
        "RuntimeError: the objective called sys.exit(3)",
    )


def test_a_scalar_penalty_beside_tuples_is_a_failure():
    def objective(x):
        return (
            (x.sum(), x[1]) if objective.calls and x[0] else objective.calls.append(0) or math.inf
        )

    objective.calls = []
    result = minimize(objective, create_pbil(8), on_error="worst", max_evals=200)
    assert (result.value, result.failed) == ((1, 0), len(objective.calls))


@pytest.mark.filterwarnings("ignore:the search cannot tell")
def test_cached_and_prior_integers_above_2_to_the_53_stay_exact():
    options = {"target": 2**60 + 250, "cache": True, "prior_trials": [([1, 1, 1], 2**60 + 190)]}
    result = maximize(lambda x: 2**60 + 187 + int(x.sum()), create_pbil(3), **options)
    assert (result.reason, result.value) == ("exhausted", 2**60 + 190)
