"""Runs many cases in a single launch of SCOOP, and prints their results as JSON."""

import array
import ctypes
import functools
import json
import os
import random
import sys
import threading
import time
from pathlib import Path
from socket import create_connection

import numpy as np
import psutil
import scoop
from deap import base, creator, tools
from scoop import _control, futures
from scoop._comm import scoopzmq

from deap_cmla import benchmarks, parallel
from deap_cmla.parallel.evaluator import Evaluator

UNPICKLABLE = ctypes.CDLL(None)
ORIGIN_SECONDS = 0.02
cases = []


def register_case(function):
    cases.append(function)
    return function


def run_remotely(action):
    """Map a function that does `action` only away from the origin."""

    def function(item):
        return time.sleep(ORIGIN_SECONDS) if scoop.IS_ORIGIN else action()

    return parallel.scoop_map(function, range(40))


def compare_with_serial(function, items):
    """The results of `function`, and how many processes gave them."""

    def call_slowly(item):
        time.sleep(0.004)
        return function(item), os.getpid()

    results, processes = zip(*parallel.scoop_map(call_slowly, items), strict=True)
    return {
        "is_correct": list(results) == list(map(function, items)),
        "workers": len(set(processes)),
    }


def append_to_log(name, line):
    with open(Path(sys.argv[1]) / name, "a") as file:
        print(line, file=file)


def read_log(name):
    return (Path(sys.argv[1]) / name).read_text().split()


def use_library_handle(item):
    time.sleep(0.004)
    return UNPICKLABLE.abs(-item), os.getpid()


def crash_or_hang(item):
    time.sleep(600 if item in (0, 1) else 0.01)
    return UNPICKLABLE._exit(1) if item == 5 else os.getppid()


@register_case
def check_closure():
    offset = 3
    return compare_with_serial(lambda item: item + offset, range(40))


@register_case
def check_changed_closure():
    offset = 0

    def function(item):
        time.sleep(0.004)
        return offset

    seen = []
    for offset in range(3):  # noqa: B007 (the closure reads it)
        seen.append(sorted(set(parallel.scoop_map(function, range(20)))))
    return seen


@register_case
def check_penalty():
    creator.create("Fitness", base.Fitness, weights=(1.0,))
    creator.create("Listed", list, fitness=creator.Fitness)
    creator.create("Packed", array.array, typecode="b", fitness=creator.Fitness)
    creator.create("Vector", np.ndarray, fitness=creator.Fitness)
    classes = [creator.Listed, creator.Packed, creator.Vector]
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda genes: (int(sum(genes)),))
    toolbox.decorate("evaluate", tools.DeltaPenalty(lambda genes: genes[0] == 0, -7))
    report = compare_with_serial(
        toolbox.evaluate, [classes[i % 3]([i % 2, 1, i]) for i in range(42)]
    )
    return report | {"same classes": classes == [creator.Listed, creator.Packed, creator.Vector]}


@register_case
def check_library_handle():
    results, processes = zip(*parallel.scoop_map(use_library_handle, range(40)), strict=True)
    return {"is_correct": list(results) == list(range(40)), "workers": len(set(processes))}


@register_case
def check_benchmark():
    evaluate = benchmarks.LeadingOnes()
    rows = np.random.default_rng(0).integers(2, size=(3000, 50)).tolist()
    return parallel.scoop_map(evaluate, rows) == list(map(evaluate, rows))


@register_case
def check_several_iterables():
    return parallel.scoop_map(pow, range(5), iter([2] * 9))


@register_case
def check_exception():
    def fail_remotely():
        raise KeyError("no such thing")

    run_remotely(fail_remotely)


@register_case
def check_unpicklable_result():
    run_remotely(threading.Lock)


@register_case
def check_unpicklable_exception():
    def fail():
        raise ValueError(threading.Lock())

    run_remotely(fail)


@register_case
def check_unpicklable_function():
    lock = threading.Lock()
    parallel.scoop_map(lambda item: lock.locked(), range(40))


@register_case
def check_cancelling():
    def work(chunk):
        for item in chunk:
            append_to_log("cancelling", item)
            time.sleep(0.3 if item else 0.01)
            yield item

    with parallel.Dispatcher(work) as dispatch:
        next(dispatch(range(100)))
    time.sleep(1.5)
    return len(read_log("cancelling"))


@register_case
def check_slow_task():
    def function(item):
        append_to_log("slow", item)
        time.sleep(0.05 if scoop.IS_ORIGIN else 2.6)

    parallel.scoop_map(function, range(3))
    return sorted(read_log("slow"))


@register_case
def check_nested():
    return compare_with_serial(lambda item: sum(parallel.scoop_map(abs, range(item))), range(40))


@register_case
def check_inside_a_task():
    inner = functools.partial(parallel.scoop_map, abs)
    return list(futures.map(inner, [[-1, -2], [-3], [-4], [-5]]))


@register_case
def check_after_scoops_own_map():
    reports = []
    for _ in range(8):  # the requests that it leaves at the broker accumulate
        list(futures.map(abs, range(200)))
        reports.append(compare_with_serial(abs, range(40)))
    return min(reports, key=lambda report: (report["is_correct"], report["workers"]))


@register_case
def check_large_object():
    table = np.random.default_rng(0).random(100_000)
    socket = _control.execQueue.socket
    send, sizes = socket.sendFuture, {}

    def measure_and_send(future):
        sizes[future.id] = len(future.args[0].data)
        send(future)

    def function(item):
        time.sleep(0.002)
        return table[item]

    socket.sendFuture = measure_and_send
    is_correct = all(parallel.scoop_map(function, range(60)) == list(table[:60]) for _ in range(20))
    del socket.sendFuture
    copies = sum(size > table.nbytes for size in sizes.values())
    return {"is_correct": is_correct, "copies": copies, "tasks": len(sizes)}


@register_case
def check_heartbeat():
    """Send heartbeats from a thread as SCOOP does, and see which threads touch the socket."""
    socket, senders = _control.execQueue.socket.socket, set()
    send = socket.send

    def record_and_send(*arguments, **keywords):
        senders.add(threading.current_thread().name)
        return send(*arguments, **keywords)

    socket.send = record_and_send
    frames = [scoopzmq.STATUS_UPDATE, scoopzmq.pickle.dumps(set())]
    thread = threading.Thread(target=socket.send_multipart, args=(frames,))
    thread.start()
    thread.join()
    compare_with_serial(abs, range(10))
    del socket.send
    return sorted(senders)


@register_case
def check_stray_connection():
    host, port = scoop.worker.decode().split(":")
    create_connection((host, port)).close()
    time.sleep(0.1)
    return compare_with_serial(abs, range(40))


@register_case
def check_listening_addresses():
    launcher = psutil.Process().parent().parent()
    return [
        connection.laddr.ip.removeprefix("::ffff:")
        for process in [launcher, *launcher.children(recursive=True)]
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]


@register_case
def check_shared_generator():
    rng = np.random.default_rng(0)
    rows = []
    for _ in range(5):
        rows += parallel.scoop_map(
            lambda _: time.sleep(0.004) or (rng.random(), os.getpid()), range(8)
        )
    values, pids = zip(*rows, strict=True)
    return {"is_correct": len(set(values)) >= len(values) - 1, "workers": len(set(pids))}


@register_case
def check_crashes_and_hangs():
    errors, pids, count = {}, set(), 0
    with Evaluator(functools.partial(map, crash_or_hang), evaluation_timeout=1) as evaluator:
        while count < 12 or len(pids) < 2 or evaluator.pending_count:
            for _ in range(evaluator.idle_count if count < 12 or len(pids) < 2 else 0):
                evaluator.submit([count], count)
                count += 1
            outcome = evaluator.collect()
            pids.update(outcome.results)
            if outcome.error:
                errors[outcome.key] = type(outcome.error).__name__
    return {"errors": errors, "workers": len(pids)}


@register_case
def check_random_state():
    before = random.getstate()
    compare_with_serial(abs, range(10))
    return random.getstate() == before


@register_case
def check_timeout():
    parallel.scoop_map(lambda _: time.sleep(0.02 if scoop.IS_ORIGIN else 60), range(4), timeout=0.5)


def run_case(function):
    try:
        return function()
    except Exception as error:
        return {"type": type(error).__name__, "text": str(error), "cause": str(error.__cause__)}


if __name__ == "__main__":
    while compare_with_serial(abs, range(20))["workers"] < 2:
        pass  # the other worker is still starting
    print("REPORT", json.dumps({function.__name__[6:]: run_case(function) for function in cases}))
