"""The start-up hook that patches SCOOP's launcher, broker and workers."""

import os
import subprocess
import sys

import pytest
from scoop_launch import get_private_network_prefix, run_in_own_group, run_under_scoop

HEADER = "import os, signal, sys, time, psutil, scoop\nfrom scoop import futures\n"
COUNT_WORKERS = """
def get_pid(_):
    time.sleep(0.02)
    return os.getpid()

if __name__ == "__main__":
    pids = set()
    while len(pids) < scoop.SIZE:
        pids.update(futures.map(get_pid, range(8)))
    print("WORKERS", len(pids), flush=True)
    launcher = psutil.Process().parent().parent()
"""
# Runs the command here, as a remote host with two cores would. The host "down" is unreachable.
FAKE_SSH = """#!/bin/sh
while [ $# -gt 2 ]; do shift; done
[ "$1" = down ] && { echo "no route to down" >&2; exit 255; }
PYTHON_CPU_COUNT=2 exec sh -c "exec $2"
"""


def write_script(directory, source):
    path = directory / "script.py"
    path.write_text(HEADER + source)
    return path


@pytest.mark.parametrize(
    ("statement", "status"),
    [
        ("1 / 0", 1),
        ("sys.exit(0)", 0),
        ("sys.exit(3)", 3),
        ("os.kill(os.getpid(), signal.SIGKILL)", 137),
        ("launcher.terminate(); time.sleep(600)", 143),
        ("launcher.kill(); time.sleep(600)", -9),
    ],
)
def test_the_launcher_exits_with_the_status_and_stops_the_workers(tmp_path, statement, status):
    script = write_script(tmp_path, f"{COUNT_WORKERS}    {statement}\n")
    run_under_scoop(script, marker="WORKERS 2", status=status)


def test_a_worker_that_fails_to_start_is_reported(tmp_path):
    source = """
assert scoop.IS_ORIGIN
while len(psutil.Process().parent().children()) > 1:
    time.sleep(0.05)
time.sleep(0.5)
"""
    marker = "SCOOP has fewer workers than requested"
    run_under_scoop(write_script(tmp_path, source), marker=marker, merge_stderr=True)


@pytest.mark.skipif(not get_private_network_prefix(), reason="several hosts bind every interface")
def test_hosts_without_a_count_get_a_worker_per_core(tmp_path):
    ssh, hosts = tmp_path / "ssh", tmp_path / "hosts"
    ssh.write_text(FAKE_SSH)
    ssh.chmod(0o700)
    hosts.write_text("localhost 1\n127.0.0.2\ndown\n")
    options = ["--hostfile", hosts, "--ssh-executable", ssh, "--tunnel"]
    launcher = [*get_private_network_prefix(), sys.executable, "-m", "scoop", *options]
    command = [*launcher, "--external-hostname", "127.0.0.1", write_script(tmp_path, COUNT_WORKERS)]
    output = run_in_own_group(command, marker="WORKERS 3", merge_stderr=True)
    assert "no workers on host down: no route to down" in output


def test_other_programs_import_nothing_for_the_hook():
    code = "import sys; print([name for name in sys.modules if 'sco' 'op' in name])"
    for arguments, expected in ([], "[]"), (["scoop"], "['deap_cmla_scoop']"):
        command = [sys.executable, "-c", code, *arguments]
        assert subprocess.check_output(command, text=True) == expected + os.linesep
