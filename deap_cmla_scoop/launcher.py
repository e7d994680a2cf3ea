"""The launcher: one host listens on loopback only, and every listed host gets workers."""

import shlex
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from scoop import launcher, utils
from scoop.launch import Host, constants

from deap_cmla_scoop.broker import LOOPBACK_ADDRESS, patch_broker
from deap_cmla_scoop.supervisor import warn_on_failure

INTERRUPTED_STATUS = 128 + signal.SIGINT
_PRINT_CPU_COUNT = "import os; print(os.process_cpu_count())"
_read_hosts_file = utils.getHostsFromFile
_is_over = threading.Event()


def patch_launcher() -> None:
    """Patch the process that runs `python -m scoop`."""
    launcher.ScoopApp = _Application
    utils.getHostsFromFile = _read_hosts_with_counts
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # stops the workers


class _SupervisedHost(Host):  # type: ignore[misc]
    def _WorkerCommand_launcher(self) -> list[str]:
        python, option, _, *arguments = super()._WorkerCommand_launcher()
        return [python, option, "deap_cmla_scoop.supervisor", *arguments]

    def launch(self, tunnel_ports: Any = None) -> Any:
        processes = super().launch(tunnel_ports)
        if not self.workersArguments.origin:
            warn_on_failure(processes[-1], f"the command for host {self.hostname}", _is_over)
        return processes


class _Application(launcher.ScoopApp):  # type: ignore[misc]
    LAUNCH_HOST_CLASS = _SupervisedHost
    externalHostname: str

    def run(self) -> int:
        hostnames = {name for name, _ in self.worker_hosts + self.broker_hosts}
        is_local = hostnames <= set(utils.localHostnames)
        # Without a script, the pool waits for one that another host starts.
        self._is_single_host = bool(self.executable) and (is_local or len(hostnames) == 1)
        if self._is_single_host and is_local:
            self.externalHostname = LOOPBACK_ADDRESS
        is_broker_remote = self.externalHostname not in utils.localHostnames
        if not is_local and not is_broker_remote:
            self._is_single_host = False  # the launcher's host runs the broker
        if self._is_single_host and is_broker_remote:
            self.python_executable += " -X scoop_loopback"
        patch_broker(is_loopback_only=self._is_single_host or self.tunnel)
        try:
            status = super().run()
        finally:
            _is_over.set()
        return INTERRUPTED_STATUS if status is None else status

    def _setWorker_args(self, origin: bool) -> Any:
        arguments, options = super()._setWorker_args(origin)
        if self._is_single_host:
            options["brokerHostname"] = LOOPBACK_ADDRESS
        return arguments, options


def _read_hosts_with_counts(filename: str) -> list[tuple[str, int]]:
    """A host without a count gets a worker per core, unless `-n` gives the total."""
    hosts: list[tuple[str, int]] = _read_hosts_file(filename)
    options = launcher.makeParser().parse_args()
    if options.n or utils.getWorkerQte([]):  # a batch system's total counts as `-n`
        return hosts
    with ThreadPoolExecutor() as pool:
        counts = pool.map(lambda host: host[1] or _query_cpu_count(host[0], options), hosts)
    return [(name, count) for (name, _), count in zip(hosts, counts, strict=True) if count]


def _query_cpu_count(hostname: str, options: Any) -> int:
    if hostname in utils.localHostnames:
        return utils.getCPUcount()
    shell = constants.BASE_RSH if options.rsh else [options.ssh_executable, *constants.BASE_SSH[1:]]
    prolog = f"source {options.prolog[0]} && " if options.prolog[0] else ""
    command = f"{prolog}{options.python_interpreter[0]} -c {shlex.quote(_PRINT_CPU_COUNT)}"
    reply = subprocess.run([*shell, hostname, command], input="", capture_output=True, text=True)
    last_word = "".join(reply.stdout.split()[-1:])
    if reply.returncode == 0 and last_word.isdecimal():
        return int(last_word)
    cause = (reply.stderr + reply.stdout).strip()
    print(f"warning: SCOOP starts no workers on host {hostname}: {cause}", file=sys.stderr)
    return 0
