"""Run the peers and store their traces. Stored runs are kept, so the command resumes.

It needs the environment of perf/install_peers.sh. README.md beside it lists the commands used.
"""

import argparse

from perf.scoreboard import problems, runs, score
from perf.scoreboard.peers import PEERS


def record_runs(
    suite: str, budget: int, seeds: int, peers: list[str], where_best: bool = False
) -> None:
    """Add the runs that the store lacks."""
    stored = {
        (run.problem, run.optimizer, run.seed): run
        for run in runs.load_runs(runs.get_trace_path(suite, budget))
    }
    suite_problems = problems.list_suite(suite)
    # Once a peer's median run has the optimum, a larger budget cannot change the best peer.
    solved_names = set()
    for smaller_budget in runs.list_stored_budgets(suite):
        if smaller_budget < budget:
            peer_results = score.find_best_peers(
                runs.load_runs(runs.get_trace_path(suite, smaller_budget)), smaller_budget
            )
            solved_names |= {
                p.name
                for p in suite_problems
                if p.name in peer_results and peer_results[p.name].value == p.optimum
            }
    best_peers = score.find_best_peers(score.load_peer_runs(100, 10_000), 10_000)

    for peer in peers:
        # A warm-up run excludes imports from the timings.
        runs.measure(peer, PEERS[peer], suite_problems[0], 0, 2, None)
        for problem in suite_problems:
            missing = [seed for seed in range(seeds) if (problem.name, peer, seed) not in stored]
            if problem.name in solved_names or not missing:
                continue
            if where_best and best_peers[problem.name].peer != peer:
                continue
            for seed in missing:
                run = runs.measure(peer, PEERS[peer], problem, seed, budget, problem.optimum)
                if run.evaluations < budget and run.best() != problem.optimum:
                    raise RuntimeError(f"{peer} left {problem.name} at {run.evaluations}")
                stored[problem.name, peer, seed] = run
            runs.save_runs(runs.get_trace_path(suite, budget), stored.values())
            print(suite, budget, peer, problem.name, run.best(), run.evaluations, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="100", help="a number of bits, or 'traps'")
    parser.add_argument("--budget", type=int, default=10_000)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument(
        "--where-best",
        action="store_true",
        help="run a peer only on the problems that it wins at size 100 and budget 10000",
    )
    options = parser.parse_args()
    record_runs(options.size, options.budget, options.seeds, options.peers, options.where_best)


if __name__ == "__main__":
    main()
