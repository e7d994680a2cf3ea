"""examples/tour.py prints valid tours that are close to the optimum."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse.csgraph import connected_components

SCRIPT = Path(__file__).parents[1] / "examples" / "tour.py"


def compute_shortest_length(distances):
    """The optimum, by integer programming with subtour elimination."""
    first, second = np.triu_indices(len(distances), 1)
    cities = np.arange(len(distances))[:, None]
    constraints = [LinearConstraint((first == cities) | (second == cities), 2, 2)]
    while True:
        solution = milp(
            distances[first, second], constraints=constraints, integrality=1, bounds=Bounds(0, 1)
        )
        adjacency = np.zeros(distances.shape)
        adjacency[first, second] = solution.x.round()
        count, labels = connected_components(adjacency, directed=False)
        if count == 1:
            return solution.fun
        is_member = labels == np.arange(count)[:, None]
        constraints.append(LinearConstraint(is_member[:, first] != is_member[:, second], lb=2))


def test_both_tours_are_within_five_percent_of_the_optimum(capsys, monkeypatch):
    for name in ("FitnessMin", "Individual"):
        monkeypatch.delattr(f"deap.creator.{name}", raising=False)
    script = runpy.run_path(SCRIPT, run_name="__main__")
    lines = re.findall(r"length ([\d.]+), (\[.*\])", capsys.readouterr().out)
    shortest_length = compute_shortest_length(script["distances"])
    assert len(lines) == 2
    for length, text in lines:
        tour = json.loads(text)
        assert sorted(tour) == list(range(30))
        assert script["compute_length"](tour) == pytest.approx(float(length), abs=0.05)
        assert shortest_length - 0.05 <= float(length) <= 1.05 * shortest_length
