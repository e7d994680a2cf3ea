"""The search over permutations and subsets, against annealing and genetic algorithms."""
