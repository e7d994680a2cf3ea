"""EDAFeatureSelector beside sklearn-genetic-opt, on held-out rows and with half its model fits.

Run it in the environment of `install_peers.sh`; it takes about three minutes. The peer keeps its
default settings but for the number of generations. Both get the same rows, folds and scorer.
"""

import argparse
import random
import time
import warnings

import numpy as np
from sklearn import config_context, datasets
from sklearn.base import clone, is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import StandardScaler
from sklearn_genetic import GAFeatureSelectionCV

from deap_cmla.sklearn import EDAFeatureSelector

FOLDS = 3


def add_noise_columns(data, columns):
    X, y = data
    return np.hstack([X, np.random.default_rng(0).normal(size=(len(X), columns))]), y


def iterate_tasks():
    """Each task's name, estimator and data. The score is accuracy or R squared."""
    bundled = {"return_X_y": True}
    neighbours = {"algorithm": "brute"}
    yield "cancer, naive Bayes", GaussianNB(), datasets.load_breast_cancer(**bundled)
    yield "digits, naive Bayes", GaussianNB(), datasets.load_digits(**bundled)
    wine = add_noise_columns(datasets.load_wine(**bundled), 27)
    yield "wine + noise, 5-NN", KNeighborsClassifier(**neighbours), wine
    diabetes = add_noise_columns(datasets.load_diabetes(**bundled), 30)
    yield "diabetes + noise, linear", LinearRegression(), diabetes
    friedman = datasets.make_friedman1(600, 40, noise=1, random_state=0)
    yield "Friedman 1, 5-NN", KNeighborsRegressor(**neighbours), friedman
    synthetic = datasets.make_classification(600, 80, n_informative=10, random_state=0)
    yield "synthetic, LDA", LinearDiscriminantAnalysis(solver="lsqr"), synthetic


def compare_selectors(estimator, X, y, seed, generations):
    """The columns of `main`'s table, for one split of the rows."""
    is_classification = is_classifier(estimator)
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=0.4, stratify=y if is_classification else None, random_state=seed
    )
    scaler = StandardScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    fits = 0

    def score(model, X, y):
        nonlocal fits
        fits += 1  # every fit of a search is scored once
        predicted = model.predict(X)
        return (
            np.mean(predicted == y)
            if is_classification
            else 1 - np.mean((predicted - y) ** 2) / y.var()
        )

    def score_held_out(mask):
        return clone(estimator).fit(X[:, mask], y).score(X_test[:, mask], y_test)

    def run_search(selector):
        before, start_time = fits, time.process_time()
        mask = selector.fit(X, y).support_
        return score_held_out(mask), mask.sum(), fits - before, time.process_time() - start_time

    random.seed(seed)  # the peer draws from the global generators
    np.random.seed(seed)  # noqa: NPY002
    shared = {"cv": FOLDS, "scoring": score}
    peer = run_search(
        GAFeatureSelectionCV(estimator, generations=generations, verbose=False, **shared)
    )
    budget = peer[2] // (2 * FOLDS)
    ours = run_search(EDAFeatureSelector(estimator, max_evals=budget, random_state=seed, **shared))
    return score_held_out(slice(None)), *np.column_stack([peer, ours]).ravel()


def print_row(name, runs):
    all_features, peer, ours, *rest = np.mean(runs, axis=0)
    differences = [run[2] - run[1] for run in runs]
    error = np.std(differences, ddof=1) / np.sqrt(len(differences))
    pairs = "".join(f"{f'{a:.0f} / {b:.0f}':>14}" for a, b in np.reshape(rest, (-1, 2)))
    scores = f"{all_features:>8.3f}{peer:>8.3f}{ours:>8.3f}{ours - peer:>+9.3f} +-{error:.3f}"
    print(f"{name:<26}{scores}{pairs}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--generations", type=int, default=5, help="the peer's, of 100 subsets")
    arguments = parser.parse_args()

    print("Held-out score. Pairs are the peer's / ours.")
    pairs = "".join(f"{title:>14}" for title in ("features", "fits", "seconds"))
    print(f"{'':<26}{'all':>8}{'peer':>8}{'ours':>8}{'lead, std. error':>17}{pairs}")
    all_runs = []
    for name, estimator, (X, y) in iterate_tasks():
        seeds = range(arguments.seeds)
        runs = [compare_selectors(estimator, X, y, seed, arguments.generations) for seed in seeds]
        print_row(name, runs)
        all_runs += runs
    print_row("mean", all_runs)


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)  # naive Bayes on columns that never vary
    with config_context(assume_finite=True, skip_parameter_validation=True):
        main()
