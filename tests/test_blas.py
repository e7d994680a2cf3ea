"""The limit on BLAS threads, in a fresh process whose libraries start with two threads."""

import os
import subprocess
import sys

SCRIPT = """
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info
from deap_cmla import maximize
from deap_cmla.emitters.blas import single_blas_thread

def get_thread_counts():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}

def get_limited_thread_counts():
    with single_blas_thread:
        return get_thread_counts()

expected = get_thread_counts()
maximize(lambda x: x[0] * x[1] * x[2] + x[3], 30, max_evals=200, seed=1)
assert get_limited_thread_counts() == {1}
assert ThreadPoolExecutor(1).submit(get_limited_thread_counts).result() == {1}
assert get_thread_counts() == expected
"""


def test_every_library_is_limited_from_any_thread():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", SCRIPT], env=environment, check=True)
