"""Compare `maximize` on its defaults with the stored runs of the best peer on each problem."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import geometric_mean

from perf.scoreboard import problems, score
from perf.scoreboard.runs import Run

COLUMNS = "{:24}{:>6}  {:12}{:>6}{:>12}{:>9}{:>9}{:>6}{:>8}"
HEADINGS = "problem", "bits", "best peer", "seeds", "its value", "its cost", "ours", "hits", "ratio"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m perf.scoreboard", description=__doc__)
    parser.add_argument("--size", default="100", choices=["30", "100", "1000", "traps"])
    parser.add_argument("--budget", type=int, help="default: 10000, or 1000000 for traps")
    parser.add_argument("--seeds", type=int, help="default: 5, or 9 for traps")
    parser.add_argument("--part", default="all", choices=["tuning", "held-out", "all"])
    parser.add_argument("--only", nargs="+", metavar="NAME", help="problems to run")
    parser.add_argument("--strategy", default="AutoEDA", help="a class of deap_cmla")
    parser.add_argument("--without", metavar="MEMBER", help="omit a member, such as TabuSearch")
    parser.add_argument("--transform", default="none", choices=score.TRANSFORMS)
    parser.add_argument("--shuffle", action="store_true", help="shuffle the variables")
    parser.add_argument("--jobs", type=int, default=1, help="processes to use")
    if parser.parse_args().size == "traps":
        parser.set_defaults(budget=1_000_000, seeds=9)
    else:
        parser.set_defaults(budget=10_000, seeds=5)
    options = parser.parse_args()
    if min(options.budget, options.seeds, options.jobs) < 1:
        parser.error("--budget, --seeds and --jobs must be at least 1")
    return options


def get_part(problem: problems.Problem) -> str:
    return "held-out" if problem.held_out else "tuning"


def select_problems(options: argparse.Namespace) -> list[problems.Problem]:
    suite_problems = [
        p for p in problems.list_suite(options.size) if options.part in ("all", get_part(p))
    ]
    names = [problem.name for problem in suite_problems]
    if not suite_problems:
        raise SystemExit(f"{options.size} has no {options.part} problems")
    if unknown := sorted(set(options.only or []) - set(names)):
        raise SystemExit(f"no such problem: {', '.join(unknown)}; choose from {', '.join(names)}")
    return [problem for problem in suite_problems if problem.name in (options.only or names)]


def print_row(row: score.Comparison) -> None:
    peer_result = row.peer_result
    peer = (
        peer_result.peer,
        peer_result.seeds,
        f"{peer_result.value:.7g}",
        f"{peer_result.evaluations:.0f}",
    )
    own_cells = f"{row.evaluations:.0f}", f"{row.success_count}/{len(row.runs)}", f"{row.ratio:.2f}"
    print(COLUMNS.format(row.problem.name, row.problem.size, *peer, *own_cells), flush=True)


def format_summary(title: str, rows: list[score.Comparison]) -> str:
    mean = geometric_mean(row.ratio for row in rows)
    matched_count = sum(row.is_matched for row in rows)
    return f"{title}: geometric mean {mean:.2f}x, matched {matched_count} of {len(rows)}"


def print_coverage(
    stored: list[Run], selected_problems: list[problems.Problem], budget: int
) -> None:
    """On how many problems each peer had the whole budget."""
    optima = {problem.name: problem.optimum for problem in selected_problems}
    print(f"\n{'peer':14}{'problems in full':>17}{'seeds':>7}")
    for name, optimizer_runs in score.group_by_optimizer(
        run for run in stored if run.problem in optima
    ).items():
        run_names = {run.problem for run in optimizer_runs}
        truncated_names = {
            r.problem
            for r in optimizer_runs
            if r.evaluations < budget and r.best() != optima[r.problem]
        }
        coverage = f"{len(run_names - truncated_names)} of {len(selected_problems)}"
        print(f"{name:14}{coverage:>17}{len(optimizer_runs) / len(run_names):7.2g}")


def main() -> None:
    options = parse_options()
    selected_problems = select_problems(options)
    stored = score.load_peer_runs(options.size, options.budget)
    peer_results = score.find_best_peers(stored, options.budget)
    if missing := [
        problem.name for problem in selected_problems if problem.name not in peer_results
    ]:
        raise SystemExit(
            f"no peer's runs are stored for {', '.join(missing)} at this size and budget;"
            " make them with python -m perf.scoreboard.record"
        )

    compare = partial(score.compare_problem, options=options)
    rows: list[score.Comparison] = []
    with ProcessPoolExecutor(options.jobs) as pool:
        for title in "tuning", "held-out":
            if group := [problem for problem in selected_problems if get_part(problem) == title]:
                print(COLUMNS.format(*HEADINGS))
                for row in pool.map(
                    compare, group, [peer_results[problem.name] for problem in group]
                ):
                    print_row(row)
                    rows.append(row)
                print(format_summary(title, rows[-len(group) :]), end="\n\n")
    print(format_summary("together", rows))
    print_coverage(stored, selected_problems, options.budget)


if __name__ == "__main__":
    main()
