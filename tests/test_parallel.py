"""The dispatcher on users' maps, and `scoop_map` without SCOOP."""

import array
import contextlib
import functools
import itertools
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from deap import base, creator

from deap_cmla import benchmarks
from deap_cmla.parallel import Dispatcher, WorkerError, scoop_map
from deap_cmla.parallel.evaluator import Evaluator

SPAWN = multiprocessing.get_context("spawn")


def map_over(function):
    return functools.partial(map, function)


def join_parts(parts):
    return list(itertools.chain.from_iterable(parts))


def pickling_map(function, items):
    """Pickles tasks and results as a process pool does."""
    for item in items:
        yield pickle.loads(pickle.dumps(function(pickle.loads(pickle.dumps(item)))))


def blocking_map(function, items):
    return list(pickling_map(function, items))


@pytest.fixture(
    scope="module",
    params=["serial", "lazy", "blocking", "threads", "executor", "pool"],
)
def any_map(request):
    with contextlib.ExitStack() as stack:
        if request.param == "threads":
            yield stack.enter_context(ThreadPoolExecutor(3)).map
        elif request.param == "executor":
            yield stack.enter_context(ProcessPoolExecutor(2, SPAWN)).map
        elif request.param == "pool":
            yield stack.enter_context(SPAWN.Pool(2)).map
        else:
            yield {"serial": map, "lazy": pickling_map, "blocking": blocking_map}[request.param]


@pytest.mark.parametrize("timeout", [None, 60])
def test_results_come_in_order(any_map, timeout):
    offset = 5
    with Dispatcher(map_over(lambda item: item + offset), any_map, timeout=timeout) as dispatch:
        for count in [300, 0, 1, 8]:
            assert join_parts(dispatch(list(range(count)))) == list(range(5, count + 5))


def test_vectorised_results_stay_arrays(any_map):
    rows = np.arange(600).reshape(200, 3)
    with Dispatcher(lambda chunk: chunk.sum(axis=1), any_map) as dispatch:
        parts = list(dispatch(rows))
    assert all(isinstance(part, np.ndarray) for part in parts)
    assert np.array_equal(np.concatenate(parts), rows.sum(axis=1))


@pytest.mark.parametrize("error_type", [KeyError, KeyboardInterrupt, SystemExit])
def test_results_before_an_error_come_first(any_map, error_type):
    def function(item):
        if item >= 37:
            raise error_type(item)
        return item

    results = []
    with Dispatcher(map_over(function), any_map) as dispatch:
        with pytest.raises(error_type, match="37"):
            for part in dispatch(range(100)):
                results += part
        assert results == join_parts(dispatch(range(37))) == list(range(37))


def test_results_that_end_early_are_an_error(any_map):
    with (
        Dispatcher(map_over(next), any_map) as dispatch,
        pytest.raises(RuntimeError, match="StopIter"),
    ):
        list(dispatch([iter([1]), iter([]), iter([1])]))
    with Dispatcher(lambda chunk: np.zeros(99), any_map) as dispatch:  # noqa: SIM117
        with pytest.raises(ValueError, match=r"shape \(99,\)"):
            list(dispatch(range(5)))


def test_evaluation_continues_after_an_error_until_truncated(any_map):
    with Evaluator(map_over(lambda item: 1 / item), map=any_map) as evaluator:
        evaluator.submit([1, 0, 2, 0, 4], "first")
        evaluator.submit(range(1, 200), "second")
        evaluator.truncate("second", 150)
        assert evaluator.pending_count == 155
        answers = {"first": {}, "second": {}}
        while evaluator.pending_count:
            outcome = evaluator.collect()
            assert len(outcome.seconds) == len(outcome.results)
            errors = [type(outcome.error)] if outcome.error else []
            answers[outcome.key].update(enumerate(outcome.results + errors, outcome.start))
        assert evaluator.idle_count >= evaluator.worker_count >= 1
    assert answers["first"] == dict(enumerate([1, ZeroDivisionError, 0.5, ZeroDivisionError, 0.25]))
    assert answers["second"] == {index: 1 / (index + 1) for index in range(150)}


def test_an_asynchronous_executor_gets_one_item_per_idle_worker():
    release = threading.Event()
    with ThreadPoolExecutor(3) as pool:
        work = map_over(lambda is_slow: release.wait(60) if is_slow else time.sleep(0.01))
        evaluator = Evaluator(work, map=pool.map, asynchronous=True)
        assert evaluator.idle_count == 3
        evaluator.submit([True, True], "slow")
        for key in range(3):
            assert evaluator.idle_count == 1
            evaluator.submit([False], key)
            assert evaluator.collect().key == key
        release.set()


def test_a_broken_executor_is_a_clear_error():
    with ProcessPoolExecutor(1, SPAWN) as pool, pytest.raises(WorkerError, match="pass workers"):
        list(Dispatcher(map_over(os._exit), pool.map)([1, 1]))


def test_a_serial_array_is_not_copied():
    results = np.arange(3)
    (part,) = Dispatcher(lambda chunk: results)([7, 8, 9])
    assert part is results


@pytest.mark.parametrize(
    ("broken_map", "message"),
    [
        (lambda f, items: list(map(f, items))[:-1], "too few"),
        (lambda f, items: [], "too few"),
        (lambda f, items: [*map(f, items), None], "too many"),
        (lambda f, items: [f(items[0])] * len(items), "once for each"),
        (lambda f, items: [0] * len(items), "what its function returns"),
    ],
)
def test_a_broken_map_is_an_error(broken_map, message):
    with pytest.raises(ValueError, match=message):
        list(Dispatcher(map_over(abs), broken_map)(range(20)))


def test_threads_need_no_pickle_and_are_all_used():
    barrier = threading.Barrier(8, timeout=60)

    def function(item):
        time.sleep(0.002)
        return barrier.wait()

    with ThreadPoolExecutor(8) as pool, Dispatcher(map_over(function), pool.map) as dispatch:
        for _ in range(3):
            assert sorted(join_parts(dispatch(range(8)))) == list(range(8))


def test_abandoning_cancels_what_has_not_started():
    release, started = threading.Event(), []

    def function(item):
        started.append(item)
        return item == 0 or release.wait(60)

    with ThreadPoolExecutor(1) as pool:
        next(Dispatcher(map_over(function), pool.map)(range(100)))
        release.set()
    assert 1 <= len(started) <= 2


def test_timeout_ends_the_wait_for_a_map():
    release = threading.Event()
    with pytest.raises(TimeoutError, match=r"0\.05 s"):
        list(Dispatcher(map_over(abs), lambda f, items: [release.wait(60)], timeout=0.05)([1]))
    release.set()


def test_a_large_function_goes_only_to_workers_that_lack_it():
    from deap_cmla.parallel import job

    table, sizes = np.arange(100_000), []

    def measuring_map(function, items):
        sizes.extend(len(pickle.dumps(item)) for item in items)
        return pickling_map(function, items)

    dispatch = Dispatcher(map_over(lambda item: table[item]), measuring_map)
    for block in range(20):
        if block == 10:
            job._function_cache.clear()  # as if the worker had been replaced
        assert join_parts(dispatch(range(50))) == list(range(50))
    assert 3 <= sum(size > table.nbytes for size in sizes) <= 5


def raise_with_two_arguments(item):
    class TwoArgumentError(Exception):
        def __init__(self, first, second):
            super().__init__(first + second)

    raise TwoArgumentError("does not ", "load")


@pytest.mark.parametrize(
    ("function", "items", "message"),
    [
        (lambda item: threading.Lock(), [1], "a result cannot be sent back"),
        (raise_with_two_arguments, [1], "TwoArgumentError: does not load"),
        (threading.Lock().acquire, [1], "function cannot be sent"),
        (id, [threading.Lock()], "candidates cannot be sent"),
    ],
)
def test_what_does_not_pickle_is_a_clear_error(function, items, message):
    with pytest.raises(WorkerError, match=message):
        list(Dispatcher(map_over(function), pickling_map)(items))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"workers": 0}, "workers"),
        ({"workers": "2"}, "workers"),
        ({"workers": 10**6}, "workers"),
        ({"map": 3}, "map must be a function"),
        ({"map": map, "workers": 2}, "not both"),
        ({"timeout": 0}, "timeout"),
        ({"evaluation_timeout": -1}, "evaluation_timeout"),
        ({"map": ThreadPoolExecutor().map, "evaluation_timeout": 1}, "can be killed"),
        ({"map": blocking_map, "asynchronous": True}, "one by one"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Evaluator(map_over(abs), **settings)


def test_a_serial_run_imports_no_pool():
    code = (
        "import sys; from deap_cmla import parallel;"
        "parallel.scoop_map(abs, [1]); list(parallel.Dispatcher(list)([1]));"
        "print({'scoop', 'loky', 'cloudpickle', 'zmq'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.fixture(params=[list, array.array, np.ndarray])
def individual_type(request):
    creator.create("SentFitness", base.Fitness, weights=(-1.0,))
    creator.create("Sent", request.param, typecode="b", fitness=creator.SentFitness)
    yield creator.Sent
    del creator.Sent, creator.SentFitness


def test_scoop_map_scores_a_benchmark_in_batches(individual_type):
    class Counted(benchmarks.LeadingOnes):
        batches = 0

        def batch(self, rows):
            Counted.batches += 1
            return super().batch(rows)

    toolbox = base.Toolbox()
    toolbox.register("evaluate", Counted())
    population = list(map(individual_type, np.random.default_rng(0).integers(2, size=(50, 6))))
    scores = scoop_map(toolbox.evaluate, population)
    assert Counted.batches == 1
    assert repr(scores) == repr(list(map(toolbox.evaluate, population)))


def test_scoop_map_gives_what_single_calls_of_a_benchmark_give():
    class Negated(benchmarks.MaxOnes):
        def __call__(self, individual):
            return (-super().__call__(individual)[0],)

    assert scoop_map(Negated(), [[1, 1]]) == [(-2,)]
    assert scoop_map(benchmarks.MaxOnes(), [[1], [1, 1, 1], [1.0, 0.0]]) == [(1,), (3,), (1,)]
    assert scoop_map(benchmarks.MaxOnes(), []) == []
    for typecodes in "bb", "dd", "bq":
        arrays = [array.array(typecode, [1, 0, 1]) for typecode in typecodes]
        assert scoop_map(benchmarks.MaxOnes(), arrays) == [(2,), (2,)]
    with pytest.raises(ValueError, match="got 256"):
        scoop_map(benchmarks.MaxOnes(), [[1, 1], [256, 1]])


def test_scoop_map_acts_like_map():
    assert scoop_map(pow, iter([2, 3]), itertools.repeat(2)) == [4, 9]
    assert scoop_map(functools.partial(pow, 2), [3]) == [8]
    with pytest.raises(TypeError, match="at least one iterable"):
        scoop_map(abs)
