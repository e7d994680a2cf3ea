"""Tuning tasks with conditional variables: `python -m perf.mixed.conditional` compares with TPE."""

import argparse
from statistics import geometric_mean, median

import numpy as np
from scipy import ndimage, signal, special
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.tree import DecisionTreeRegressor

from deap_cmla import Choice, Integer, Real, Space
from perf.mixed import runs, store
from perf.mixed.problem import Problem
from perf.mixed.tuning import error_of, split

BUDGET = 80


def build_model_selection(rng):
    """The validation error of one of four regressors, after an optional projection."""
    fit_x, fit_y, score_x, score_y = split(rng, datasets.load_diabetes, 100, 200)
    axes, targets = np.linalg.svd(fit_x, full_matrices=False)[2].T, fit_y - fit_y.mean()

    def compute_loss(x):
        projection = axes[:, : x["components"]] if x["project"] else np.eye(10)
        fit, both = fit_x @ projection, np.vstack([fit_x, score_x]) @ projection
        if x["model"] == "tree":
            tree = DecisionTreeRegressor(
                max_depth=x["depth"], min_samples_leaf=x["leaf"], random_state=0
            )
            return error_of(tree, (fit, fit_y, both[100:], score_y))
        if x["model"] == "neighbours":
            distances = cdist(both[100:], fit) + 1e-6
            nearest = distances.argsort(axis=1)[:, : x["count"]]
            weights = np.take_along_axis(distances, nearest, axis=1) ** -x["power"]
            predictions = (weights * targets[nearest]).sum(axis=1) / weights.sum(axis=1)
        else:
            if x["model"] == "linear":
                kernel = both @ fit.T
            elif x["kernel"] == "rbf":
                kernel = np.exp(-x["gamma"] * cdist(both, fit, "sqeuclidean"))
            else:
                kernel = (1 + x["gamma"] * both @ fit.T) ** x["degree"]
            gram = kernel[:100] + x["ridge"] * np.eye(100)
            predictions = kernel[100:] @ np.linalg.solve(gram, targets)
        return np.mean((predictions + fit_y.mean() - score_y) ** 2) / score_y.var()

    return compute_loss


def build_training_schedule(rng):
    """The validation log loss of a logistic regression after 40 minibatch steps."""
    fit_x, fit_y, score_x, score_y = split(rng, datasets.load_breast_cancer, 320, 240)
    scales = rng.permutation(np.geomspace(0.05, 5, 30))
    batches = rng.integers(320, size=(40, 16))

    def compute_loss(x):
        weights, first, second = np.zeros((3, 30))
        for step, batch in enumerate(batches):
            inputs = fit_x[batch] * scales
            gradient = (special.expit(inputs @ weights) - fit_y[batch]) @ inputs / 16
            gradient += x.get("penalty", 0) * weights
            first += (1 - x.get("momentum", 0)) * (gradient - first)
            second += x.get("forgetting", 0) * (gradient**2 - second)
            rate = x["rate"] * x.get("factor", 1) ** (step // x.get("period", 1))
            if x["schedule"] == "cosine":
                rate *= (1 + np.cos(np.pi * step / 40)) / 2
            weights -= rate * first / (np.sqrt(second) + x.get("epsilon", 1))
        return np.logaddexp(0, (1 - 2 * score_y) * (score_x * scales @ weights)).mean()

    return compute_loss


def build_denoising(rng):
    """The squared error of a filtered chirp, which has Gaussian noise and spikes."""
    times = np.linspace(0, 1, 600)
    clean = signal.chirp(times, 1, 1, rng.uniform(6, 25)) + (times > rng.random())
    noisy = clean + rng.normal(0, 0.3, 600) + rng.normal(0, 4, 600) * (rng.random(600) < 0.04)

    def compute_loss(x):
        values = noisy
        if x["spikes"] != "keep":
            medians = ndimage.median_filter(values, 2 * x["radius"] + 1)
            is_spike = np.abs(values - medians) > x.get("threshold", 0)
            values = np.where(is_spike, medians, values)
        if x["filter"] == "gaussian":
            values = ndimage.gaussian_filter1d(values, x["sigma"])
        elif x["filter"] == "savgol":
            values = signal.savgol_filter(values, 2 * x["width"] + 1, x["degree"])
        else:
            values = signal.filtfilt(*signal.butter(x["order"], x["cutoff"]), values)
        return np.mean((values - clean) ** 2)

    return compute_loss


VARIABLES = {
    build_model_selection: {
        "project": Choice([False, True]),
        "components": Integer(1, 10, active_if={"project": [True]}),
        "model": Choice(["linear", "kernel", "neighbours", "tree"]),
        "ridge": Real(1e-3, 1e3, log=True, active_if={"model": ["linear", "kernel"]}),
        "kernel": Choice(["rbf", "polynomial"], active_if={"model": ["kernel"]}),
        "gamma": Real(1e-4, 1, log=True, active_if={"model": ["kernel"]}),
        "degree": Integer(2, 4, active_if={"kernel": ["polynomial"]}),
        "count": Integer(1, 50, log=True, active_if={"model": ["neighbours"]}),
        "power": Real(0, 4, active_if={"model": ["neighbours"]}),
        "depth": Integer(1, 10, active_if={"model": ["tree"]}),
        "leaf": Integer(1, 30, active_if={"model": ["tree"]}),
    },
    build_training_schedule: {
        "optimizer": Choice(["sgd", "momentum", "rmsprop", "adam"]),
        "rate": Real(1e-4, 10, log=True),
        "momentum": Real(0, 0.99, active_if={"optimizer": ["momentum", "adam"]}),
        "forgetting": Real(1e-3, 0.5, log=True, active_if={"optimizer": ["rmsprop", "adam"]}),
        "epsilon": Real(1e-8, 1, log=True, active_if={"optimizer": ["rmsprop", "adam"]}),
        "schedule": Choice(["constant", "step", "cosine"]),
        "factor": Real(0.1, 0.9, active_if={"schedule": ["step"]}),
        "period": Integer(2, 30, active_if={"schedule": ["step"]}),
        "regularize": Choice([False, True]),
        "penalty": Real(1e-5, 0.1, log=True, active_if={"regularize": [True]}),
    },
    build_denoising: {
        "spikes": Choice(["keep", "median", "threshold"]),
        "radius": Integer(1, 30, active_if={"spikes": ["median", "threshold"]}),
        "threshold": Real(0.05, 10, log=True, active_if={"spikes": ["threshold"]}),
        "filter": Choice(["gaussian", "savgol", "butterworth"]),
        "sigma": Real(0.3, 50, log=True, active_if={"filter": ["gaussian"]}),
        "width": Integer(4, 80, active_if={"filter": ["savgol"]}),
        "degree": Integer(0, 6, active_if={"filter": ["savgol"]}),
        "order": Integer(1, 5, active_if={"filter": ["butterworth"]}),
        "cutoff": Real(0.01, 0.9, log=True, active_if={"filter": ["butterworth"]}),
    },
}
PROBLEMS = [
    Problem(build.__name__.removeprefix("build_"), Space(variables), build, held_out=False)
    for build, variables in VARIABLES.items()
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m perf.mixed.conditional", description=__doc__)
    parser.add_argument("--seeds", nargs=2, type=int, default=[10, 30], metavar=("START", "STOP"))
    seeds, stored = range(*parser.parse_args().seeds), store.load_runs(runs.STORE)
    print(f"{f'loss at {BUDGET}':20}{'ours':>10}{'TPE':>10}{'ratio':>8}")
    ratios = []
    for problem in PROBLEMS:
        own_runs, peer_runs = [runs.measure_run("ours", problem, s, BUDGET) for s in seeds], []
        for seed in seeds:
            if not (run := stored.get(("TPE", problem.name, seed, BUDGET))):
                run = runs.measure_run("TPE", problem, seed, BUDGET)
                store.append_run(runs.STORE, BUDGET, run)
            peer_runs.append(run)
        ratios.append(store.compute_ratio(own_runs, peer_runs, BUDGET, runs.SOLVED))
        losses = (median(-run.best() for run in group) for group in (own_runs, peer_runs))
        print(f"{problem.name:20}{''.join(f'{loss:10.4g}' for loss in losses)}{ratios[-1]:8.2f}")
    print(f"geometric mean: {geometric_mean(ratios):.2f}x")


if __name__ == "__main__":
    main()
