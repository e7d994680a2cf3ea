"""Tune a support-vector classifier over a choice, an integer and two reals."""

from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.svm import SVC

from deap_cmla import Choice, Integer, Real, Space, maximize

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, train_size=300, random_state=0)

space = Space(
    {
        "kernel": Choice(["rbf", "poly", "sigmoid"]),
        "degree": Integer(2, 5),
        "C": Real(1e-2, 1e3, log=True),
        "gamma": Real(1e-6, 1, log=True),
    }
)


def compute_accuracy(settings):
    return cross_val_score(SVC(**settings), X_train, y_train, cv=3).mean()


result = maximize(compute_accuracy, space, max_evals=48, cache=True, seed=1)
model = SVC(**result.x).fit(X_train, y_train)

print(f"best of {result.evaluations} settings: {result.x}")
print(f"cross-validated accuracy: {result.value:.3f}")
print(f"held-out accuracy: {model.score(X_test, y_test):.3f}")
