"""Evaluations that asynchronous AutoEDA needs, over those of the synchronous one.

    python -m perf.asynchronous [PROBLEM ...] [--seeds 5] [--workers 8 64]

Time is simulated, so the figures do not depend on the machine: durations are log-normal, and a
worker that finishes gets a new trial through `ask_trials` at once. Each count is the median number
of finished evaluations when the loss first reaches the problem's target.
"""

import argparse
import heapq
import math
import statistics

import numpy as np

from deap_cmla import AutoEDA, Binary, Choice, Integer, Permutation, Real, Space, Subset

DURATION_SIGMA = 1.2
MAX_RATIO = 5  # an asynchronous run stops at this multiple of the synchronous median
MAX_EVALUATIONS = 30_000


def create_linear_bits(rng):
    optimum, weights = rng.integers(2, size=100), rng.uniform(1, 5, 100)
    return Binary(100), lambda x: weights @ (x != optimum), 0


def create_leading_ones(rng):
    optimum, order = rng.integers(2, size=40), rng.permutation(40)
    return Binary(40), lambda x: 40 - np.cumprod((x == optimum)[order]).sum(), 0


def create_spin_chain(rng):
    order, couplings = rng.permutation(40), rng.normal(size=39)

    def compute_loss(x):
        return np.abs(couplings) @ ((np.diff(x[order]) != 0) != (couplings > 0))

    return Binary(40), compute_loss, 0


def create_ellipsoid(rng):
    optimum, rotation = rng.uniform(-3, 3, 8), np.linalg.qr(rng.normal(size=(8, 8)))[0]
    scales = np.logspace(0, 3, 8)
    return Real(-5, 5, size=8), lambda x: scales @ (rotation @ (x - optimum)) ** 2, 1e-4


def create_rosenbrock(rng):
    shift = rng.uniform(-1, 1, 4)

    def compute_loss(x):
        z = x - shift
        return np.sum(100 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2)

    return Real(-3, 3, size=4), compute_loss, 1e-3


def create_mixed(rng):
    reals, integers = rng.uniform(-3, 3, 5), rng.integers(1, 20, 3)
    penalties = np.array([rng.permutation(4), rng.permutation(4)])
    space = Space(
        {
            "reals": Real(-5, 5, size=5),
            "integers": Integer(0, 20, size=3),
            "choices": Choice([0, 1, 2, 3], size=2),
        }
    )

    def compute_loss(x):
        distances = np.append(x["reals"] - reals, (x["integers"] - integers) / 2)
        return np.sum(np.abs(distances) ** 1.5) + penalties[[0, 1], x["choices"]].sum()

    return space, compute_loss, 0.02


def create_sorting(rng):
    optimum = rng.permutation(15)
    return Permutation(15), lambda x: np.abs(x - optimum).sum(), 0


def create_subset(rng):
    costs = rng.permutation(60)
    return Subset(60, 8), lambda x: costs[x].sum(), sum(range(8))


PROBLEMS = {name[7:]: value for name, value in list(globals().items()) if name[:7] == "create_"}


def count_evaluations(problem, seed, worker_count, max_count):
    """The evaluations until the target, or infinity. Without `worker_count`, synchronously."""
    rng = np.random.default_rng(seed)
    space, compute_loss, target = PROBLEMS[problem](rng)
    strategy = AutoEDA(space, seed=seed)
    strategy.configure(direction="minimize")
    running, now = [], 0.0  # a heap of (end time, trial ID, loss)
    for count in range(1, max_count + 1):
        while len(running) < (worker_count or 1):
            trials = strategy.ask_trials(worker_count and worker_count - len(running))
            for trial_id, x in zip(trials.trial_ids.tolist(), trials.candidates, strict=True):
                seconds = rng.lognormal(sigma=DURATION_SIGMA) if worker_count else 0.0
                heapq.heappush(running, (now + seconds, trial_id, float(compute_loss(x))))
        now, trial_id, loss = heapq.heappop(running)
        if loss <= target:
            return count
        strategy.tell_trials([trial_id], [loss])
    return math.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", choices=PROBLEMS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--workers", type=int, nargs="+", default=[8, 64])
    options = parser.parse_args()

    def get_median(problem, worker_count, max_count):
        seeds = range(options.seeds)
        return statistics.median(
            count_evaluations(problem, s, worker_count, max_count) for s in seeds
        )

    headings = "".join(f"{f'{count} workers':>18}" for count in options.workers)
    print(f"{'problem':<16}{'synchronous':>12}{headings}")
    ratios = []
    for problem in options.problems or PROBLEMS:
        baseline = get_median(problem, None, MAX_EVALUATIONS)
        max_count = int(min(MAX_RATIO * baseline, MAX_EVALUATIONS))
        counts = [get_median(problem, count, max_count) for count in options.workers]
        ratios.append([count / baseline for count in counts])
        cells = "".join(f"{count:>11.0f}{count / baseline:>6.2f}x" for count in counts)
        print(f"{problem:<16}{baseline:>12.0f}{cells}", flush=True)
    means = np.exp(np.log(ratios).mean(axis=0))
    print(f"{'geometric mean':<28}" + "".join(f"{mean:>17.2f}x" for mean in means))


if __name__ == "__main__":
    main()
