import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning, NotFittedError, UnsetMetadataPassedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from deap_cmla import PBIL
from deap_cmla.sklearn import EDAFeatureSelector


def create_linear_data(features, relevant=(0, 1), noise=0.1, rows=60):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features))
    return X, X[:, relevant].sum(axis=1) + noise * rng.normal(size=rows)


def create_selector(estimator=None, **settings):
    settings = {"cv": 2, "max_evals": 30, "random_state": 0} | settings
    return EDAFeatureSelector(LinearRegression() if estimator is None else estimator, **settings)


class NoOpRegressor(RegressorMixin, BaseEstimator):
    """Costs nothing to fit, for tests whose scorer does the work."""

    def fit(self, X, y):
        return self


def record_subsets(count, score, **settings):
    """The fitted selector, and the subsets that it scored. A column holds its own index."""
    subsets_seen = []

    def scoring(estimator, X, y):
        subsets_seen.append(tuple(X[0].tolist()))
        return score(set(subsets_seen[-1]))

    X = np.tile(np.arange(count), (2, 1))
    fitted = create_selector(NoOpRegressor(), scoring=scoring, cv=[([0], [1])], **settings).fit(
        X, [0, 1]
    )
    return fitted, subsets_seen


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [Ridge(), DecisionTreeClassifier(random_state=0)])
def test_it_passes_scikit_learns_checks(estimator):
    check_estimator(create_selector(estimator, max_evals=3))


def test_a_small_problem_is_solved_exactly():
    X, y = create_linear_data(4, noise=1)
    subsets = [list(s) for size in (1, 2, 3, 4) for s in itertools.combinations(range(4), size)]
    scores = [cross_val_score(LinearRegression(), X[:, s], y, cv=2).mean() for s in subsets]
    fitted = create_selector().fit(X, y)
    assert fitted.get_support(indices=True).tolist() == subsets[np.argmax(scores)]
    assert (fitted.best_score_, fitted.n_evals_) == (pytest.approx(max(scores)), 15)


def test_of_subsets_with_equal_scores_the_smaller_wins():
    fitted, _ = record_subsets(12, lambda s: len(s & {2, 7}) + 1e-14 * len(s), max_evals=500)
    assert fitted.get_support(indices=True).tolist() == [2, 7]


@pytest.mark.parametrize("max_size", [None, 1, 3])
def test_subsets_are_distinct_of_allowed_size_and_within_the_budget(max_size):
    fitted, subsets_seen = record_subsets(50, sum, max_evals=40, max_features=max_size)
    assert len(subsets_seen) == len(set(subsets_seen)) == fitted.n_evals_ <= 40
    assert all(1 <= len(subset) <= (max_size or 50) for subset in subsets_seen)
    assert fitted.best_score_ == max(map(sum, subsets_seen))


def test_every_strategy_can_search(kind):
    fitted, subsets_seen = record_subsets(20, sum, max_evals=25, max_features=5, strategy=kind)
    assert (len(subsets_seen), fitted.best_score_) == (25, max(map(sum, subsets_seen)))


def test_a_strategy_comes_with_its_settings_and_never_as_an_instance():
    small, large = (partial(PBIL, lambda_=size) for size in (4, 40))
    assert record_subsets(20, sum, strategy=small)[1] != record_subsets(20, sum, strategy=large)[1]
    with pytest.raises(TypeError, match="strategy must be a class"):
        record_subsets(20, sum, strategy=PBIL(20))


def test_it_is_never_worse_than_all_features():
    fitted, _ = record_subsets(40, lambda subset: float(len(subset) == 40), max_evals=5)
    assert fitted.support_.all()


def test_one_seed_gives_one_selection_with_any_number_of_jobs():
    X, y = create_linear_data(15)
    serial, parallel = (create_selector(n_jobs=jobs).fit(X, y) for jobs in (None, 2))
    assert (serial.support_.tolist(), serial.best_score_) == (
        parallel.support_.tolist(),
        parallel.best_score_,
    )
    assert record_subsets(15, sum)[1] != record_subsets(15, sum, random_state=1)[1]


def test_groups_are_not_split_so_that_a_leaking_feature_loses():
    rng = np.random.default_rng(0)
    groups = np.tile(np.arange(20), 6)
    y = rng.permutation(np.arange(20) % 2)[groups]
    X = np.column_stack([groups, y + rng.normal(0, 0.35, len(y))])
    model = create_selector(KNeighborsClassifier(1), max_features=1)
    assert model.fit(X, y).support_.tolist() == [True, False]
    assert model.fit(X, y, groups=groups).support_.tolist() == [False, True]
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(model.set_fit_request(groups=True), GaussianNB())
        assert pipeline.fit(X, y, groups=groups)[0].support_.tolist() == [False, True]


def test_it_keeps_names_in_a_pipeline_under_a_grid_search():
    X, y = create_linear_data(4)
    frame = pd.DataFrame(X, columns=list("abcd"))
    pipeline = make_pipeline(create_selector(), LinearRegression()).set_output(transform="pandas")
    grid = {"edafeatureselector__max_features": [1, 2]}
    best = GridSearchCV(pipeline, grid, cv=2).fit(frame, y).best_estimator_
    assert best[0].get_feature_names_out().tolist() == ["a", "b"]
    assert best[0].transform(frame).equals(frame[["a", "b"]])


def test_sparse_input_missing_values_and_no_target():
    X, y = create_linear_data(3)
    assert create_selector(max_features=2).fit(scipy.sparse.csr_array(X), y).support_.sum() == 2
    assert create_selector(KMeans(2, random_state=0)).fit(X).support_.any()
    X[0, 0] = np.nan
    assert create_selector(DecisionTreeClassifier(), cv=KFold(2)).fit(X, y > 0).support_.any()
    with pytest.raises(ValueError, match="NaN"):
        create_selector().fit(X, y)


def test_subsets_that_the_estimator_rejects_are_skipped():
    X, y = load_iris(return_X_y=True)
    with pytest.warns(FitFailedWarning, match="10 of 15 subsets failed.*n_components"):
        assert create_selector(make_pipeline(PCA(3), GaussianNB())).fit(X, y).support_.sum() >= 3


def test_keyboard_interrupt_propagates():
    def interrupt(subset):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        record_subsets(5, interrupt)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_evals": 0}, "max_evals"),
        ({"max_features": 0}, "max_features"),
        ({"min_features": 4}, "min_features must be an integer from 1 to 3"),
        ({"min_features": 3, "max_features": 2}, "max_features must be an integer of at least 3"),
        ({"scoring": "nonsense"}, "scoring"),
        ({"scoring": lambda *_: np.nan}, "scored NaN"),
        ({"estimator": Ridge(alpha=-1)}, "alpha"),
    ],
)
def test_bad_settings_name_their_cause(settings, message):
    model = create_selector(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(*create_linear_data(3))
    with pytest.raises(NotFittedError):
        model.get_support()


@pytest.mark.parametrize("fraction", [0.5, 1.0])
def test_a_fraction_of_the_features_is_rejected(fraction):
    with pytest.raises(TypeError, match=r"max_features.*not a fraction"):
        create_selector(max_features=fraction).fit(*create_linear_data(3))


def test_a_pipeline_takes_missing_values_if_its_steps_do():
    X, y = create_linear_data(3)
    X[0, 0] = np.nan

    def select(*steps):
        return EDAFeatureSelector(make_pipeline(*steps), cv=2).fit_transform(X, y > 0)

    assert np.isnan(select(SimpleImputer(), GaussianNB())[0, 0])
    assert np.isnan(select(StandardScaler(), DecisionTreeClassifier(random_state=0))[0, 0])
    with pytest.raises(ValueError, match="NaN"):
        select(StandardScaler(), GaussianNB())
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [9]}, cv=2)
    assert np.isnan(select(search)[0, 0])
    numeric = make_column_selector(dtype_include="number")
    imputer = make_pipeline(SimpleImputer(), StandardScaler())
    assert np.isnan(select(make_pipeline(imputer), GaussianNB())[0, 0])
    calibrated = CalibratedClassifierCV(DecisionTreeClassifier(random_state=0), cv=2)
    assert create_selector(calibrated, min_features=3).fit_transform(X, y > 0).shape == X.shape
    nested = make_pipeline(make_column_transformer((imputer, numeric)), GaussianNB())
    assert create_selector(nested).fit(pd.DataFrame(X, columns=list("abc")), y > 0).support_[0]
    with pytest.raises(ValueError, match="NaN"):
        create_selector().fit(pd.DataFrame(X), y)


@pytest.mark.parametrize("feature_count", [5, 50, 500])
def test_min_features_bounds_every_subset(feature_count):
    fitted, subsets = record_subsets(feature_count, lambda s: -len(s), min_features=3)
    assert min(map(len, subsets)) == fitted.support_.sum() == 3


@pytest.mark.parametrize("dtype", ["category", "str", object])
def test_data_frames_keep_their_dtypes(dtype):
    X, y = create_linear_data(2, relevant=(0,))
    region = pd.Series(np.tile(["n", "s", "w"], 20), dtype=dtype)
    frame = pd.DataFrame({"age": X[:, 0], "region": region, "constant": 1})
    y += 3 * (region == "s")
    transformer = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    model = make_pipeline(transformer, LinearRegression())
    pipeline = make_pipeline(create_selector(model), model).fit(frame, y)
    pd.testing.assert_frame_equal(pipeline[0].transform(frame), frame[["age", "region"]])
    assert pipeline.score(frame, y) > 0.99
    with pytest.raises(ValueError, match="feature names should match"):
        pipeline[0].transform(frame[["region", "age", "constant"]])


def test_sample_weights_reach_the_estimator_and_the_scorer():
    # Feature 0 predicts two rows in three, and feature 1 predicts the rows that have weight.
    X, _ = create_linear_data(2)
    weights = np.tile([0.0, 0.0, 1.0], 20)
    y = np.where(weights, X[:, 1], X[:, 0])
    assert create_selector(max_features=1).fit(X, y).support_.tolist() == [True, False]
    for estimator in LinearRegression(), make_pipeline(StandardScaler(), LinearRegression()):
        fitted = create_selector(estimator, max_features=1).fit(X, y, sample_weight=list(weights))
        assert (fitted.support_.tolist(), fitted.best_score_) == ([False, True], 1)
    with config_context(enable_metadata_routing=True):
        estimator = LinearRegression().set_fit_request(sample_weight=True)
        estimator.set_score_request(sample_weight=True)
        pipeline = make_pipeline(create_selector(estimator, max_features=1), estimator)
        assert pipeline.fit(X, y, sample_weight=weights)[0].best_score_ == 1
        with pytest.raises((TypeError, UnsetMetadataPassedError), match="unknown"):
            create_selector(estimator).fit(X, y, unknown=weights)


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, scipy.sparse.csr_array])
def test_relevant_features_are_found_among_thousands(convert):
    relevant = [5, 700, 1999]
    X, y = create_linear_data(2000, relevant, rows=150)
    fitted = create_selector(cv=3, max_evals=50).fit(convert(X), y)
    selected = fitted.get_support(indices=True).tolist()
    assert set(relevant) <= set(selected) and len(selected) <= 5
    assert fitted.n_evals_ <= 50


@pytest.mark.parametrize("max_evals", [1, 2, 3, 4, 9])
def test_screening_respects_a_tiny_budget(max_evals):
    fitted, subsets = record_subsets(300, len, max_evals=max_evals)
    assert len(subsets) == fitted.n_evals_ <= max_evals
    assert fitted.support_.all()


def test_the_best_subset_of_each_size():
    gains = np.random.default_rng(0).permutation(12) + 1.0
    fitted, subsets = record_subsets(
        12, lambda s: gains[list(s)].sum(), pareto=True, max_features=4, max_evals=300
    )
    assert len(subsets) <= 300
    assert fitted.scores_by_size_ == {1: 12, 2: 23, 3: 33, 4: 42}
    assert [gains[mask].sum() for mask in fitted.supports_by_size_.values()] == [12, 23, 33, 42]
