"""The two suites."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from perf.combinatorial import permutation_problems as permutations
from perf.combinatorial import subset_problems as subsets
from perf.combinatorial.permutation_problems import Cost


@dataclass(frozen=True)
class Problem:
    """One instance to minimise. `size_range` bounds a subset's size; a permutation has none."""

    generator: Callable[[np.random.Generator, int], Cost]
    size: int
    size_range: tuple[int, int] | None = None
    is_held_out: bool = False

    @property
    def name(self) -> str:
        return f"{self.generator.__name__.removeprefix('create_')}_{self.size}"

    def create_cost(self, seed: int) -> Cost:
        """The cost function, with the items' labels shuffled by `seed`."""
        cost = self.generator(np.random.default_rng(zlib.crc32(self.name.encode())), self.size)
        labels = np.random.default_rng([seed, self.size]).permutation(self.size)
        # Rounding makes the value independent of the order of summation.
        return lambda x: round(float(cost(labels[x])), 9)


SUITES = {
    "permutation": [
        Problem(permutations.create_tour, 50),
        Problem(permutations.create_asymmetric_tour, 40),
        Problem(permutations.create_vehicle_routing, 40),
        Problem(permutations.create_flow_shop, 30),
        Problem(permutations.create_weighted_tardiness, 100),
        Problem(permutations.create_linear_ordering, 40),
        Problem(permutations.create_grid_assignment, 30),
        Problem(permutations.create_linear_assignment, 40),
        Problem(permutations.create_queens, 50),
        Problem(permutations.create_linear_arrangement, 40),
        Problem(permutations.create_clustered_path, 100, is_held_out=True),
        Problem(permutations.create_setup_scheduling, 30, is_held_out=True),
        Problem(permutations.create_precedence_violations, 60, is_held_out=True),
        Problem(permutations.create_uniform_assignment, 20, is_held_out=True),
        Problem(permutations.create_bandwidth, 30, is_held_out=True),
        Problem(permutations.create_balanced_groups, 48),
    ],
    "subset": [
        Problem(subsets.create_coverage, 100, (10, 10)),
        Problem(subsets.create_medians, 100, (10, 10)),
        Problem(subsets.create_diversity, 100, (20, 20)),
        Problem(subsets.create_regression, 80, (8, 8)),
        Problem(subsets.create_facility_location, 100, (3, 30)),
        Problem(subsets.create_dense_subgraph, 150, (15, 15), is_held_out=True),
        Problem(subsets.create_optimal_design, 200, (16, 16), is_held_out=True),
        Problem(subsets.create_knapsack, 100, (5, 40), is_held_out=True),
    ],
}
