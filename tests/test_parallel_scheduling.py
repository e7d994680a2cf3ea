"""Chunk sizes and order, on a simulated pool with a simulated clock."""

import heapq
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deap_cmla.parallel import Dispatcher, WorkerCrashError, outcome
from deap_cmla.parallel.dispatcher import evaluate_in_order
from deap_cmla.parallel.scheduler import TASKS_PER_WORKER, Pool, Scheduler
from deap_cmla.parallel.tasks import UNKNOWN_INDEX, AbortedOutcome


class Simulation(Pool):
    """Workers that take tasks in turn. An item is its own index and the seconds it takes."""

    tasks_per_worker = None

    def __init__(self, worker_count, patch, failing_indices=()):
        self.worker_count = worker_count
        self.now = self.worker_time = 0.0
        self.free_times = [0.0] * worker_count
        self.running = []
        self.finish_times = {}
        self.task_count = 0
        self.failing_indices = failing_indices
        patch.setattr(outcome, "perf_counter", lambda: self.worker_time)
        self.scheduler = Scheduler(self.work, self, None)

    def work(self, chunk):
        for index, seconds in chunk:
            assert index not in self.finish_times, "evaluated twice"
            self.worker_time += seconds
            self.finish_times[index] = self.worker_time
            if index in self.failing_indices:
                raise KeyError(index)
            yield index

    def get_task_limit(self, item_seconds):
        return self.tasks_per_worker * self.worker_count

    def submit(self, new_tasks):
        for task in new_tasks:
            self.task_count += 1
            self.worker_time = max(self.now, heapq.heappop(self.free_times))
            answer = task()
            heapq.heappush(self.free_times, self.worker_time)
            heapq.heappush(self.running, (self.worker_time, self.task_count, answer))

    def wait(self, timeout):
        self.now, _, answer = heapq.heappop(self.running)
        return answer

    def cancel(self):
        self.running.clear()

    def iterate_results(self, costs):
        self.finish_times, self.task_count = {}, 0
        return itertools.chain.from_iterable(
            evaluate_in_order(self.scheduler, list(enumerate(costs)))
        )

    def measure_seconds(self, costs):
        began = self.now
        assert list(self.iterate_results(costs)) == list(range(len(costs)))
        return self.now - began


@pytest.fixture(scope="module", autouse=True, params=[1, TASKS_PER_WORKER])
def tasks_per_worker(request):
    Simulation.tasks_per_worker = request.param


COSTS = st.lists(st.sampled_from([0, 1e-6, 1e-3, 0.03, 0.4, 5]), max_size=60)


@given(st.lists(COSTS, max_size=3), st.integers(1, 9))
def test_every_item_is_evaluated_once_and_reported_in_order(blocks, worker_count):
    with pytest.MonkeyPatch.context() as patch:
        simulation = Simulation(worker_count, patch)
        for costs in blocks:
            assert list(simulation.iterate_results(costs)) == list(range(len(costs)))


@given(COSTS, st.sets(st.integers(0, 59), min_size=1), st.integers(1, 9))
def test_the_first_error_comes_after_all_results_before_it(costs, failing_indices, worker_count):
    with pytest.MonkeyPatch.context() as patch:
        results = Simulation(worker_count, patch, failing_indices).iterate_results(
            costs + [1e-3] * 60
        )
        assert list(itertools.islice(results, min(failing_indices))) == list(
            range(min(failing_indices))
        )
        with pytest.raises(KeyError) as caught:
            next(results)
    assert caught.value.args == (min(failing_indices),)


@pytest.mark.parametrize("cost", [1e-3, 0.1, 10])
@pytest.mark.parametrize("worker_count", [2, 4, 8])
def test_a_block_of_eight_keeps_every_worker_busy(monkeypatch, cost, worker_count):
    simulation = Simulation(worker_count, monkeypatch)
    for _ in range(3):
        assert simulation.measure_seconds([cost] * 8) == pytest.approx(8 * cost / worker_count)


def test_cheap_items_go_in_few_chunks(monkeypatch):
    simulation = Simulation(2, monkeypatch)
    simulation.measure_seconds([2e-6] * 1600)
    simulation.measure_seconds([2e-6] * 1600)
    assert simulation.task_count == 2


def test_a_vectorised_function_with_a_fixed_cost_gets_few_calls(monkeypatch):
    simulation = Simulation(2, monkeypatch)

    def take_one_second(chunk):
        simulation.worker_time += 1
        return np.array([index for index, _ in chunk])

    simulation.scheduler = Scheduler(take_one_second, simulation, None)
    simulation.measure_seconds([0] * 200)
    assert simulation.measure_seconds([0] * 200) == 2


def test_uneven_items_are_shared_evenly(monkeypatch):
    simulation = Simulation(4, monkeypatch)
    for costs in np.random.default_rng(0).lognormal(-4, 1.5, (5, 400)):
        assert simulation.measure_seconds(costs) < 1.15 * costs.sum() / 4 + costs.max() / 2


def test_slow_items_in_one_chunk_are_redistributed(monkeypatch):
    costs = [1e-5] * 500 + [0.1] * 40 + [1e-5] * 500
    assert Simulation(4, monkeypatch).measure_seconds(costs) < 1.3 * sum(costs) / 4


@pytest.mark.parametrize("worker_count", [2, 8])
@pytest.mark.parametrize(("quick", "slow"), [(1e-4, 0.1), (2e-3, 0.05), (0.01, 0.3)])
def test_little_work_is_unreported_when_items_turn_slower(monkeypatch, worker_count, quick, slow):
    simulation = Simulation(worker_count, monkeypatch)
    simulation.measure_seconds([quick] * 500)
    for reported, _ in enumerate(simulation.iterate_results([slow] * 500)):
        finish_times = np.fromiter(simulation.finish_times.values(), float)
        unreported = (finish_times <= simulation.now).sum() - reported
        assert unreported * slow / worker_count <= 2.5


def test_serial_results_come_every_fifth_of_a_second(monkeypatch):
    simulation = Simulation(1, monkeypatch)
    items = list(enumerate([0.06] * 8 + [1, 1]))
    assert [len(part) for part in Dispatcher(simulation.work)(items)] == [4, 4, 1, 1]


class SharedCrashPool(Pool):
    """As on Dask, an item that crashes aborts every task that is submitted at that time."""

    worker_count = 2
    has_shared_crashes = True

    def __init__(self):
        self.outcomes = []

    def submit(self, tasks):
        self.outcomes += [task() for task in tasks]
        if any(answer.error for answer in self.outcomes):
            self.outcomes = [
                AbortedOutcome(answer.key, UNKNOWN_INDEX, [], WorkerCrashError(), "", 0.0, [])
                for answer in self.outcomes
            ]

    def wait(self, timeout):
        return self.outcomes.pop(0)

    def cancel(self):
        self.outcomes.clear()


@given(st.lists(st.integers(0, 9), max_size=40))
def test_a_shared_crash_fails_only_the_items_at_fault(items):
    scheduler = Scheduler(lambda chunk: (1 / item for item in chunk), SharedCrashPool(), None)
    scheduler.submit(items, None)
    answers = []
    while scheduler.pending_count:
        answer = scheduler.collect()
        answers += enumerate([*answer.results, *[None] * bool(answer.error)], answer.start)
    assert sorted(answers) == list(enumerate(1 / item if item else None for item in items))
