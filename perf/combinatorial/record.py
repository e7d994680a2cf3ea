"""Run the peers that the store lacks, in the environment of perf/install_peers.sh."""

from perf.combinatorial.peers import PEERS
from perf.combinatorial.problems import SUITES
from perf.combinatorial.runs import BUDGETS, load_store, measure_run, save_store

# The genetic algorithms are the slowest to run.
SEED_COUNTS = {"deap": 3, "pymoo": 3, "annealing": 9}
DEFAULT_SEED_COUNT = 5


def record_peers() -> None:
    store = load_store()
    for suite, problems in SUITES.items():
        for problem in problems:
            for budget in BUDGETS:
                stored = store.setdefault(f"{problem.name}/{budget}", {})
                for peer in PEERS[suite]:
                    traces = stored.setdefault(peer, [])
                    for seed in range(len(traces), SEED_COUNTS.get(peer, DEFAULT_SEED_COUNT)):
                        traces.append(measure_run(PEERS[suite][peer], problem, budget, seed).trace)
            save_store(store)
            print(problem.name, flush=True)


if __name__ == "__main__":
    record_peers()
