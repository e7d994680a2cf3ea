"""Eight workers on log-normal durations: how busy they are, and the time to Optuna's final loss.

    python -m perf.utilization [--seconds 14] [--seeds 3]

Needs Optuna (perf/install_peers.sh) and an idle machine, and takes about 90 seconds. An
evaluation sleeps, with a median of 0.1 s and sigma 1.2. Our times include the workers' start.
"""

import argparse
import statistics
import time

import numpy as np
import optuna

from deap_cmla import minimize
from perf.asynchronous import DURATION_SIGMA, create_mixed

WORKER_COUNT = 8
MEDIAN_SECONDS = 0.1
MARGIN_SECONDS = 2.0  # our history lacks the trials that are still running at the end


def create_objective(seed):
    space, compute_loss, _ = create_mixed(np.random.default_rng(seed))

    def simulate(x):
        # The duration is a function of the candidate, but unrelated to its loss.
        rng = np.random.default_rng(np.asarray(x["reals"], float).view(np.uint64))
        time.sleep(MEDIAN_SECONDS * rng.lognormal(sigma=DURATION_SIGMA))
        return float(compute_loss(x))

    return space, simulate


def compute_utilization(start_times, end_times, seconds):
    """The share of worker time spent in evaluations, without the last `MARGIN_SECONDS`."""
    horizon = seconds - MARGIN_SECONDS
    busy_seconds = np.minimum(end_times, horizon) - np.minimum(start_times, horizon)
    return busy_seconds.sum() / (WORKER_COUNT * horizon)


def run_optuna(seed, seconds):
    """The start time, end time and loss of each trial."""
    _, simulate = create_objective(seed)
    rows, origin = [], time.time()

    def evaluate_trial(trial):
        x = {
            "reals": [trial.suggest_float(f"real{i}", -5, 5) for i in range(5)],
            "integers": [trial.suggest_int(f"integer{i}", 0, 20) for i in range(3)],
            "choices": [trial.suggest_categorical(f"choice{i}", [0, 1, 2, 3]) for i in range(2)],
        }
        start_time = time.time()
        loss = simulate({name: np.array(values) for name, values in x.items()})
        rows.append((start_time - origin, time.time() - origin, loss))
        return loss

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(evaluate_trial, timeout=seconds, n_jobs=WORKER_COUNT)
    return np.array(rows).T


def run_ours(seed, seconds):
    """As `run_optuna`."""
    space, simulate = create_objective(seed)
    origin = time.time()
    result = minimize(
        simulate, space, workers=WORKER_COUNT, asynchronous=True, max_seconds=seconds, seed=seed
    )
    trials = result.history.to_batch()
    start_times = trials.start_times - origin
    return start_times, start_times + trials.seconds, trials.values[:, 0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=14)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    print("seed  Optuna: busy, loss   ours: busy, once started   time to that loss / Optuna's")
    shares = []
    for seed in range(options.seeds):
        start_times, end_times, losses = run_optuna(seed, options.seconds)
        peer_busy = compute_utilization(start_times, end_times, options.seconds)
        peer_loss = losses[end_times <= options.seconds].min()
        start_times, end_times, losses = run_ours(seed, options.seconds)
        busy = compute_utilization(start_times, end_times, options.seconds)
        delay = start_times.min()
        started = compute_utilization(
            start_times - delay, end_times - delay, options.seconds - delay
        )
        shares.append(end_times[losses <= peer_loss].min(initial=np.inf) / options.seconds)
        print(f"{seed:>4}{peer_busy:>13.0%}{peer_loss:>8.3f}{busy:>12.0%}{started:>14.0%}", end="")
        print(f"{shares[-1]:>31.2f}", flush=True)
    print(f"median share of Optuna's time: {statistics.median(shares):.2f}")


if __name__ == "__main__":
    main()
