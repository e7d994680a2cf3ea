"""EDAFeatureSelector beside SelectKBest on about 2,000 features, scored on held-out rows.

SelectKBest runs with its default k of 10, and with k tuned by a grid search on the same folds.
"""

import argparse
import warnings

import numpy as np
from sklearn import config_context, datasets
from sklearn.base import is_classifier
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from deap_cmla.sklearn import EDAFeatureSelector

FEATURE_COUNT = 2000
TRAINING_ROWS = 200
K_GRID = [1, 2, 5, 10, 20, 50, 100, 200, 500]
FIRST_SEED = 100  # the selector's constants were chosen on smaller seeds


def iterate_tasks(seed):
    """Each task's name, estimator, features and target. The score is accuracy or R squared."""
    rng = np.random.default_rng(seed)
    noise, labels = rng.normal(size=(700, FEATURE_COUNT)), rng.integers(2, size=700)
    neighbors = KNeighborsClassifier(algorithm="brute")
    for count, shift in (14, 0.7), (70, 0.4):
        means = shift * np.outer(labels, np.arange(FEATURE_COUNT) < count)
        yield f"{count} shifted means, naive Bayes", GaussianNB(), noise + means, labels
    factors = rng.normal(size=(700, 4))
    copies = factors.repeat([40, 1, 1, 1], axis=1) + 0.3 * rng.normal(size=(700, 43))
    X, y = np.hstack([copies, noise]), factors @ [1.5, 1, 1, 1] > 0
    yield "40 redundant copies, naive Bayes", GaussianNB(), X, y
    X, y = datasets.make_classification(
        700, FEATURE_COUNT, n_informative=8, n_redundant=8, random_state=seed
    )
    yield "make_classification, 5-NN", neighbors, X, y
    X, y = datasets.make_regression(
        700, FEATURE_COUNT, n_informative=15, noise=40, random_state=seed
    )
    yield "make_regression, ridge", Ridge(), X, y
    for name, estimator, load in [
        ("cancer + noise, 5-NN", neighbors, datasets.load_breast_cancer),
        ("diabetes + noise, ridge", Ridge(), datasets.load_diabetes),
    ]:
        X, y = load(return_X_y=True)
        yield name, estimator, np.hstack([X, noise[: len(X)]]), y


def compare_selectors(estimator, X, y, seed):
    """The held-out scores with k = 10, with a tuned k, and with EDAFeatureSelector."""
    X = np.random.default_rng(seed).permutation(scale(X), axis=1)
    X, X_test, y, y_test = train_test_split(X, y, train_size=TRAINING_ROWS, random_state=seed)
    test = f_classif if is_classifier(estimator) else f_regression
    filtered = make_pipeline(SelectKBest(test), estimator)
    tuned = GridSearchCV(filtered, {"selectkbest__k": K_GRID})
    ours = make_pipeline(EDAFeatureSelector(estimator, random_state=seed), estimator)
    return [model.fit(X, y).score(X_test, y_test) for model in (filtered, tuned, ours)]


def print_row(name, runs):
    differences = [ours - tuned for _, tuned, ours in runs]
    error = np.std(differences, ddof=1) / np.sqrt(len(runs))
    means = "".join(f"{mean:>9.3f}" for mean in np.mean(runs, axis=0))
    print(f"{name:<34}{means}{np.mean(differences):>+9.3f} +-{error:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=4)
    runs_by_task = {}
    for seed in range(FIRST_SEED, FIRST_SEED + parser.parse_args().seeds):
        for name, *task in iterate_tasks(seed):
            runs_by_task.setdefault(name, []).append(compare_selectors(*task, seed))
    print(f"{'':<34}{'k = 10':>9}{'tuned k':>9}{'ours':>9}{'ours - tuned':>17}")
    for name, runs in runs_by_task.items():
        print_row(name, runs)
    print_row("mean", np.concatenate(list(runs_by_task.values())))


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        main()
