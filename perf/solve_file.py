"""The gain of `python -m scoop -n 2 examples/solve_file.py FILE` at 1 ms an evaluation.

    python -m perf.solve_file [FILE]

Needs two idle cores, and takes about 70 seconds. Whole commands are timed, with their start. The
example runs unchanged, on a problem that computes for 1 ms before it scores an individual.
"""

import runpy
import sys
import time
from pathlib import Path

from deap_cmla import benchmarks

EXAMPLE_PATH = Path(__file__).parents[1] / "examples" / "solve_file.py"
SETTINGS = [("--strategy", "CMLA", "--max-evals", "20000"), ("--max-evals", "3000")]


def compute_for_a_millisecond():
    """Processor time, so that sharing a core cannot look like a gain."""
    end_time = time.thread_time() + 0.001
    while time.thread_time() < end_time:
        pass


def run_slow_example():
    read_problem = benchmarks.from_file

    def read_slow_problem(*arguments):
        problem = read_problem(*arguments)

        class SlowProblem(type(problem)):
            def __call__(self, individual):
                compute_for_a_millisecond()
                return super().__call__(individual)

        problem.__class__ = SlowProblem
        return problem

    benchmarks.from_file = read_slow_problem
    runpy.run_path(str(EXAMPLE_PATH), run_name="__main__")


def main():
    from tests.scoop_launch import get_scoop_command, run_in_own_group

    print(f"{'arguments':<40}{'serial':>8}{'SCOOP':>8}{'gain':>8}")
    for settings in SETTINGS:
        seconds, outputs = [], []
        for launcher in [sys.executable], get_scoop_command("-n", 2):
            start_time = time.perf_counter()
            command = [*launcher, __file__, "--example", *sys.argv[1:], *settings]
            outputs.append(run_in_own_group(command, marker="found"))
            seconds.append(time.perf_counter() - start_time)
        assert outputs[0] == outputs[1], outputs
        serial, scoop = seconds
        print(f"{' '.join(settings):<40}{serial:>7.1f}s{scoop:>7.1f}s{serial / scoop:>7.2f}x")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--example"]:
        del sys.argv[1]
        run_slow_example()
    else:
        main()
