"""Fixes for SCOOP 0.7.2, which `deap_cmla_scoop.pth` applies when one of its processes starts.

This package is separate from `deap_cmla`, so that the launcher does not import NumPy and a script
can still configure NumPy through the environment.
"""

import sys

lazy from deap_cmla_scoop.broker import patch_broker
lazy from deap_cmla_scoop.launcher import patch_launcher
lazy from deap_cmla_scoop.worker import patch_worker


def patch_scoop() -> None:
    """Patch this process if `python -m` is about to run one of SCOOP's modules."""
    if sys.argv[:1] != ["-m"]:
        return
    # The module's name precedes its arguments, and may be attached to the options: -Bmscoop.
    argument = sys.orig_argv[-len(sys.argv)]
    module_name = argument.partition("m")[2] if argument.startswith("-") else argument
    match module_name.removesuffix(".__main__"):
        case "scoop":
            patch_launcher()
        case "scoop.bootstrap":
            patch_worker()
        case "scoop.broker":
            patch_broker(is_loopback_only="scoop_loopback" in sys._xoptions)
