"""An ordinary DEAP script that compares strategies on a knapsack, max-cut, QUBO or CNF file.

python examples/solve_file.py [FILE] [--strategy PBIL]
python -m scoop -n 2 examples/solve_file.py [FILE] [--strategy PBIL]
"""

import argparse
import array
import sys
from pathlib import Path

from deap import algorithms, base, creator, tools

from deap_cmla import CGA, CMLA, PBIL, UMDA, AutoEDA, SharedCMLA, benchmarks, parallel
from deap_cmla.solve import best_known, describe_gap, gap_to

STRATEGIES = {cls.__name__.lower(): cls for cls in (CMLA, PBIL, UMDA, CGA, SharedCMLA, AutoEDA)}
SAMPLE_PATH = Path(__file__).parent / "data" / "knapsack.txt"

creator.create("FitnessMax", base.Fitness, weights=(1.0,))
creator.create("Individual", array.array, typecode="b", fitness=creator.FitnessMax)


def run_strategy(problem, strategy, max_evals, generations):
    """The best individual after `generations` or, if that is None, after `max_evals`."""
    toolbox = base.Toolbox()
    toolbox.register("generate", strategy.generate, creator.Individual)
    toolbox.register("update", strategy.update)
    toolbox.register("evaluate", problem)
    toolbox.register("map", parallel.scoop_map)

    hall_of_fame = tools.HallOfFame(1)
    if generations is not None:
        algorithms.eaGenerateUpdate(toolbox, generations, hall_of_fame, verbose=False)
    # Generations differ in size between strategies, and DEAP's loop counts only generations.
    while generations is None and strategy.evaluations < max_evals:
        algorithms.eaGenerateUpdate(toolbox, 1, hall_of_fame, verbose=False)
    return hall_of_fame[0]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", nargs="?", type=Path, default=SAMPLE_PATH)
    parser.add_argument("--format", help="such as qubo (default: detected from the content)")
    parser.add_argument("--strategy", type=str.lower, choices=STRATEGIES, help="default: each")
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--max-evals", type=int, default=20_000, help="default: %(default)s")
    budget.add_argument("--generations", type=int)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.max_evals < 1 or (arguments.generations is not None and arguments.generations < 1):
        parser.error("--max-evals and --generations must be at least 1")
    return arguments


def main():
    arguments = parse_arguments()
    problem = benchmarks.from_file(arguments.file, arguments.format)
    if isinstance(problem, benchmarks.GraphColoring):
        sys.exit("error: for graph colouring, use python -m deap_cmla solve")
    known_value = best_known(arguments.file, problem)
    print(f"{arguments.file.name}: {type(problem).__name__} of {problem.size} variables")
    if known_value is None:
        print("no INDEX.tsv gives a best known value")

    classes = [STRATEGIES[arguments.strategy]] if arguments.strategy else STRATEGIES.values()
    width = max(len(cls.__name__) for cls in classes)
    for cls in classes:
        strategy = cls(problem.size, seed=arguments.seed)
        best = run_strategy(problem, strategy, arguments.max_evals, arguments.generations)
        (value,) = best.fitness.values
        row = f"{cls.__name__:>{width}} found {value:.15g} in {strategy.evaluations:,} evaluations"
        if value < 0 and isinstance(problem, benchmarks.Knapsack | benchmarks.MaxSat):
            row += ", none of them feasible"
        elif known_value is not None:
            row += f", {describe_gap(known_value, gap_to(known_value, value))}"
        print(row, flush=True)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, MemoryError) as error:
        sys.exit(f"error: {error}")
