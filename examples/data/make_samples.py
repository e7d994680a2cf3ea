"""Write the four sample files beside this script, and INDEX.tsv with their proven best values."""

from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

rng = np.random.default_rng(1)


def format_lines(rows, pattern):
    return [pattern.format(*row) for row in rows]


def solve_exactly(gains, matrix, limits):
    """The largest gains @ x over bits x with matrix @ x <= limits."""
    result = milp(
        -gains,
        constraints=LinearConstraint(matrix, ub=limits),
        integrality=1,
        bounds=Bounds(0, 1),
        options={"mip_rel_gap": 0},
    )
    if not result.success:
        raise RuntimeError(result.message)
    return round(-result.fun)


def create_knapsack(size):
    weights = rng.integers(10, 100, size)
    values = weights + rng.integers(-9, 30, size)
    capacity = weights.sum() // 3
    text = [f"{size} {capacity}", *format_lines(zip(values, weights, strict=True), "{} {}")]
    return text, solve_exactly(values, weights, capacity)


def create_maxcut(size, count=150):
    edges = rng.choice(list(combinations(range(size), 2)), count, replace=False)
    weights = rng.integers(1, 10, count)
    # With a bit for each vertex and edge: cut <= u + v and cut <= 2 - u - v.
    incidence, cut = np.eye(size)[edges].sum(axis=1), np.eye(count)
    matrix, limits = np.block([[-incidence, cut], [incidence, cut]]), np.repeat([0, 2], count)
    text = [f"{size} {count}", *format_lines(np.column_stack([edges + 1, weights]), "{} {} {}")]
    return text, solve_exactly(np.append(np.zeros(size), weights), matrix, limits)


def create_formula(size, count=215):
    planted, clauses = rng.choice([-1, 1], size), []
    while len(clauses) < count:
        variables, signs = rng.choice(size, 3, replace=False), rng.choice([-1, 1], 3)
        if (signs == planted[variables]).any():
            clauses.append(signs * (variables + 1))
    header = ["c Random 3-SAT with a planted solution", f"p cnf {size} {count}"]
    return header + format_lines(clauses, "{} {} {} 0"), count


def create_coloring(size, colors=4, count=170):
    planted = np.append(np.arange(colors), rng.integers(colors, size=size - colors))
    clique = list(combinations(range(colors), 2))  # so that fewer colours cannot do
    pairs = [(u, v) for u, v in combinations(range(size), 2) if planted[u] != planted[v]]
    others = rng.choice([pair for pair in pairs if pair not in clique], count, replace=False)
    edges = np.vstack([clique, others]) + 1
    header = [f"c A random graph that needs {colors} colours", f"p edge {size} {len(edges)}"]
    return header + format_lines(edges, "e {} {}"), colors


def main():
    directory, index = Path(__file__).parent, ["path\tvariables\tbest_value"]
    for name, create, size in [
        ("knapsack.txt", create_knapsack, 50),
        ("maxcut.txt", create_maxcut, 60),
        ("formula.cnf", create_formula, 50),
        ("coloring.col", create_coloring, 50),
    ]:
        text, best = create(size)
        (directory / name).write_text("\n".join(text) + "\n")
        index.append(f"{name}\t{size}\t{best}")
    (directory / "INDEX.tsv").write_text("\n".join(index) + "\n")


if __name__ == "__main__":
    main()
