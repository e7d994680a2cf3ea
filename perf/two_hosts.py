"""One SCOOP job on two hosts, which are private network namespaces joined by a veth pair.

Needs Linux, root, iproute2, and OpenSSH's client and server; takes about ten seconds. Each host
runs a temporary sshd with temporary keys. Nothing can reach the hosts, and they end with the run.
"""

import collections
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from deap_cmla import PBIL, maximize, parallel

HOSTS = "10.77.0.1", "10.77.0.2"
EVALUATIONS = 2000
UNSHARE_PREFIX = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]


def get_host_address():
    import scoop

    return scoop.worker.decode().partition(":")[0]


def run_job(directory):
    """Under SCOOP: the run on both hosts, the same run serially, and who evaluated what."""

    def objective(bits):
        time.sleep(0.001)
        return bits.sum()

    def log_and_evaluate(bits):
        with open(directory / "evaluations", "a") as log:
            print(get_host_address(), file=log)
        return objective(bits)

    def run_pbil(function, **options):
        result = maximize(
            function, PBIL(200, lambda_=100, seed=1), max_evals=EVALUATIONS, **options
        )
        return result.x.tolist(), result.logbook.select("best")

    while (
        len(set(parallel.scoop_map(lambda _: time.sleep(0.01) or get_host_address(), range(8)))) < 2
    ):
        pass  # the second host is still starting
    (directory / "same").write_text(
        str(run_pbil(log_and_evaluate, timeout=30) == run_pbil(objective, workers=1))
    )


def run_command(line):
    subprocess.run(shlex.split(line), check=True)


def build_hosts():
    """Make this namespace the first host and a new one the second. Returns each one's prefix."""
    run_command("mount -t tmpfs tmpfs /run")
    os.mkdir("/run/sshd")
    run_command("ip netns add second")
    run_command("ip link add eth0 type veth peer name eth0 netns second")
    prefixes = "", "ip netns exec second"
    for prefix, address in zip(prefixes, HOSTS, strict=True):
        run_command(f"{prefix} ip address add {address}/24 dev eth0")
        run_command(f"{prefix} ip link set eth0 up")
        run_command(f"{prefix} ip link set lo up")
    return prefixes


def start_ssh(directory, prefixes):
    """Start sshd on both hosts. Returns an ssh that knows only them and the temporary key."""
    for key in "host", "user":
        run_command(f"ssh-keygen -q -t ed25519 -N '' -f {directory}/{key}")
    (directory / "known").write_text(f"{','.join(HOSTS)} {(directory / 'host.pub').read_text()}")
    (directory / "sshd_config").write_text(
        f"HostKey {directory}/host\nAuthorizedKeysFile {directory}/user.pub\nPidFile none\n"
        "StrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
    )
    for prefix, address in zip(prefixes, HOSTS, strict=True):
        sshd = f"{shutil.which('sshd')} -f {directory}/sshd_config -o ListenAddress={address}"
        run_command(f"{prefix} {sshd}")
    for address in HOSTS:
        while socket.socket().connect_ex((address, 22)):
            time.sleep(0.05)
    ssh = directory / "ssh"
    ssh.write_text(
        f"#!/bin/sh\nexec ssh -F /dev/null -i {directory}/user -o IdentitiesOnly=yes "
        f'-o BatchMode=yes -o UserKnownHostsFile={directory}/known "$@"\n'
    )
    ssh.chmod(0o700)
    return ssh


def launch_job(directory):
    ssh = start_ssh(directory, build_hosts())
    # The second host has no count, so the launcher asks it for its number of cores.
    (directory / "hosts").write_text(f"{HOSTS[0]} 1\n{HOSTS[1]}\n")
    options = ["--hostfile", directory / "hosts", "--external-hostname", HOSTS[0]]
    launcher = [sys.executable, "-m", "scoop", *options, "--ssh-executable", ssh]
    subprocess.run([*launcher, __file__, "job", directory], check=True)


def main():
    if not shutil.which("sshd") or os.geteuid():
        sys.exit("this needs root, and OpenSSH's sshd on the PATH")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        command = [*UNSHARE_PREFIX, sys.executable, "-m", "perf.two_hosts", "launch", directory]
        process = subprocess.run(command, capture_output=True, text=True, timeout=120)
        if not (directory / "same").exists():
            sys.exit(f"the job failed\n{process.stdout}\n{process.stderr}")
        counts = collections.Counter((directory / "evaluations").read_text().split())
        same = (directory / "same").read_text()
    rows = [(f"evaluations on {address}", counts[address], "above 0") for address in HOSTS]
    rows += [("in all", counts.total(), EVALUATIONS), ("same as the serial run", same, True)]
    print(f"{'':<28}{'found':>8}{'target':>10}")
    for label, found, target in rows:
        print(f"{label:<28}{found:>8}{target!s:>10}")
    sys.exit(not (len(counts) == 2 and counts.total() == EVALUATIONS and same == "True"))


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        {"launch": launch_job, "job": run_job}[sys.argv[1]](Path(sys.argv[2]))
