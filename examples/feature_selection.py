"""Select features inside a scikit-learn pipeline, and score the selection on held-out rows."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from deap_cmla.sklearn import EDAFeatureSelector

data = load_breast_cancer()
X_train, X_test, y_train, y_test = train_test_split(
    data.data, data.target, stratify=data.target, random_state=0
)

selector = EDAFeatureSelector(GaussianNB(), max_evals=150, max_features=8, cv=3, random_state=0)
pipeline = make_pipeline(selector, GaussianNB()).fit(X_train, y_train)
baseline = GaussianNB().fit(X_train, y_train)

selected_names = selector.get_feature_names_out(data.feature_names)
print(
    f"kept {len(selected_names)} of {len(data.feature_names)} features: {', '.join(selected_names)}"
)
print(f"held-out accuracy with those: {pipeline.score(X_test, y_test):.3f}")
print(f"held-out accuracy with all: {baseline.score(X_test, y_test):.3f}")
