"""Find the trade-off between a classifier's accuracy and its size, as a Pareto front."""

from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import train_test_split

from deap_cmla import Choice, Integer, Real, Space, minimize, plots

X_train, X_valid, y_train, y_valid = train_test_split(*load_digits(return_X_y=True), random_state=0)
space = Space(
    {
        "n_estimators": Integer(1, 12, log=True),
        "max_leaf_nodes": Integer(4, 128, log=True),
        "max_features": Real(0.05, 0.6),
        "criterion": Choice(["gini", "entropy"]),
    }
)


def compute_objectives(settings):
    """The node count and the validation error."""
    forest = ExtraTreesClassifier(random_state=0, **settings).fit(X_train, y_train)
    node_count = sum(tree.tree_.node_count for tree in forest.estimators_)
    return node_count, 1 - forest.score(X_valid, y_valid)


result = minimize(compute_objectives, space, pareto=True, max_evals=60, cache=True, seed=0)
for settings, (node_count, error) in result.pareto_front:
    shape = f"{settings['n_estimators']} trees of up to {settings['max_leaf_nodes']} leaves"
    print(f"{node_count:5.0f} nodes: accuracy {1 - error:.3f}, {shape}")
plots.pareto_front(result, ["nodes", "error"]).figure.savefig("accuracy_against_size.png")
