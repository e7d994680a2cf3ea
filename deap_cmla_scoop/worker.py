"""A worker: starts on Python 3.15, binds loopback on one host, and reports the script's status."""

import functools
import importlib.util
import signal
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

import scoop
from scoop import futures, utils
from scoop._comm.scoopzmq import ZMQCommunicator

from deap_cmla_scoop.broker import restrict_to_loopback
from deap_cmla_scoop.supervisor import terminate_with_parent


def patch_worker() -> None:
    """Patch a process that runs `scoop.bootstrap`."""
    SourceFileLoader.load_module = _load_module  # type: ignore[attr-defined]
    create_socket = ZMQCommunicator.createZMQSocket
    ZMQCommunicator.createZMQSocket = lambda *arguments: _restrict_bind(create_socket(*arguments))
    futures._startup = functools.partial(_run_script, futures._startup)
    terminate_with_parent()


def _load_module(loader: Any) -> ModuleType:
    """The method that Python 3.15 removed, with which a worker imports the script."""
    spec = importlib.util.spec_from_loader(loader.name, loader)
    assert spec is not None
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def _restrict_bind(socket: Any) -> Any:
    if scoop.BROKER.externalHostname in utils.loopbackReferences:
        bind = socket.bind
        socket.bind = lambda endpoint: bind(restrict_to_loopback(endpoint))
    return socket


def _run_script(startup: Callable[..., Any], script: Callable[[], Any]) -> None:
    """SCOOP exits with 1 after any `sys.exit`, and with 0 if a worker's failure ends the run."""
    if not scoop.IS_ORIGIN:
        # Ctrl-C is handled by the script. SIG_IGN would be inherited by an objective's children.
        signal.signal(signal.SIGINT, lambda *_: None)
        startup(script)
        return
    exit_code: Any = "the script did not finish, because a SCOOP worker shut the pool down"

    def run_and_record_status() -> None:
        nonlocal exit_code
        try:
            script()
        except SystemExit as exit_request:
            exit_code = exit_request.code
        except BaseException as error:
            sys.__excepthook__(type(error), error, error.__traceback__)
            exit_code = 1
        else:
            exit_code = 0

    startup(run_and_record_status)
    sys.exit(exit_code)
