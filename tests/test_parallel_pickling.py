"""What reaches a worker: current syntax, DEAP's individuals, and independent random streams."""

import array
import copy
import functools
import importlib
import json
import multiprocessing
import os
import pickle
import random
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from deap import base, creator, tools
from scoop_launch import run_in_own_group, wait_until

from deap_cmla.parallel import Dispatcher, pickling

MODULE_SOURCE = """
import random
import numpy as np

class Simulator:
    def __init__(self):
        self.rng = np.random.default_rng(1)

rng, simulator = np.random.default_rng(2), Simulator()
random.seed(3)
np.random.seed(4)

def draw_values():
    return rng.random(), simulator.rng.random(), random.random(), np.random.random()
"""


def test_current_syntax_gives_the_serial_result():
    script = Path(__file__).parent / "scripts" / "current_syntax.py"
    output = run_in_own_group([sys.executable, script], marker="REPORT")
    report, process_count = json.loads(output.partition("REPORT")[2])
    assert list(report.values()) == [True] * 6, report
    assert process_count == 2


@pytest.mark.parametrize("container", [list, array.array, np.ndarray])
def test_individuals_and_a_scalar_delta_penalty_survive_pickling(container):
    creator.create("SentFitness", base.Fitness, weights=(-1.0,))
    creator.create("Sent", container, typecode="b", fitness=creator.SentFitness)
    individual = creator.Sent([1, 0, 1])
    individual.fitness.values = (2.0,)
    evaluate = tools.DeltaPenalty(all, 7)(lambda genes: (0,))
    for _ in range(2):  # the first round trip rebinds the class in `creator`
        clone, function = pickle.loads(pickling.dumps((individual, evaluate)))
        assert (list(clone), clone.fitness.wvalues) == ([1, 0, 1], (-2.0,))
        assert (type(clone).__name__, function(clone)) == ("Sent", (7,))
        clone[0] = 0
    del creator.Sent, creator.SentFitness


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
@pytest.mark.parametrize("backend", ["workers", "fork"])
def test_workers_draw_independent_streams(tmp_path, monkeypatch, backend):
    (tmp_path / f"seeded_{backend}.py").write_text(MODULE_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module(f"seeded_{backend}")
    generator, parent = np.random.default_rng(5), np.random.default_rng(6)
    draws = [generator.random, np.random.RandomState(7).normal, random.Random(8).random]
    draws.append(lambda: parent.spawn(1)[0].random())
    template = np.random.RandomState(9)

    def draw_all(item):
        time.sleep(0.002)
        fixed_value = copy.deepcopy(template).random()
        return os.getpid(), fixed_value, *(draw() for draw in draws), *module.draw_values()

    rows = []

    def extend_rows():
        rows.extend(row for part in dispatch(range(20)) for row in part)
        counts = np.unique_counts([row[0] for row in rows]).counts
        return len(counts) == 2 and counts.min() >= 10

    with multiprocessing.get_context("fork").Pool(2) as pool:
        options = {"workers": 2} if backend == "workers" else {"map": pool.map}
        with Dispatcher(functools.partial(map, draw_all), **options) as dispatch:
            assert wait_until(extend_rows)
    _, fixed_values, *columns = zip(*rows, strict=True)
    assert set(fixed_values) == {template.random()}
    # Only the workers' first evaluations can share a state, and not a global one.
    assert min(len(set(column)) for column in columns) >= len(rows) - 1
    assert len(set(columns[-1])) == len(set(columns[-2])) == len(rows)
