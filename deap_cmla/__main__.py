"""The command line: `python -m deap_cmla COMMAND`."""

import argparse
import importlib
import sys
from typing import NoReturn

PROGRAM = "python -m deap_cmla"
# Each is a module with `add_arguments(parser)` and `run_command(arguments) -> exit status`.
COMMANDS = {
    "solve": "optimise a knapsack, max-cut, QUBO, CNF, WCNF or graph-colouring file",
    "figures": "redraw the paper's figures",
}
INTERRUPTED_EXIT_STATUS = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {_join_lines(message)} (see {self.prog} --help)\n")


def main(argv: list[str]) -> int:
    """Run the command in `argv`, and return the exit status."""
    parser = _Parser(prog=PROGRAM, description="Estimation-of-distribution algorithms for DEAP.")
    commands = parser.add_subparsers(dest="command", required=True)
    command_name = next((argument for argument in argv if not argument.startswith("-")), None)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        # Only the chosen command is imported: drawing needs libraries that are slow to load.
        if name == command_name:
            module = importlib.import_module(f"deap_cmla.cli.{name}")
            module.add_arguments(command)
    arguments = parser.parse_args(argv)
    try:
        return module.run_command(arguments)
    except (OSError, ValueError, TypeError, RuntimeError, MemoryError) as error:
        print(f"error: {_join_lines(str(error) or type(error).__name__)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED_EXIT_STATUS


def _join_lines(message: str) -> str:
    return " ".join(message.splitlines())


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
