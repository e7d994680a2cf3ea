"""Runs a script in a session of its own, directly or under SCOOP's launcher.

SCOOP gets a private network where the system allows one, in case the loopback restriction fails.
"""

import contextlib
import functools
import os
import signal
import subprocess
import sys
import tempfile
import time

import psutil

LOOPBACK_UP = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
LOOPBACK_ONLY = ["--host", "127.0.0.1", "--external-hostname", "127.0.0.1"]


@functools.cache
def get_private_network_prefix():
    """The prefix that runs a command with only a loopback interface; empty where there is none."""
    for unshare in (["unshare", "-n"], ["unshare", "-rn"]):
        prefix = [*unshare, *LOOPBACK_UP]
        with contextlib.suppress(FileNotFoundError):
            if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
                return prefix
    return []


def get_scoop_command(*options, python=sys.executable):
    return [*get_private_network_prefix(), python, "-m", "scoop", *LOOPBACK_ONLY, *options]


def run_under_scoop(script, *arguments, workers=2, **options):
    """The standard output of `script`. The options are those of `run_in_own_group`."""
    return run_in_own_group(get_scoop_command("-n", workers, script, *arguments), **options)


def run_in_own_group(command, *, marker, status=0, timeout=120, cwd=None, merge_stderr=False):
    """The standard output of `command`.

    It must print `marker`, exit with `status` within `timeout` seconds and leave no process behind.
    """
    # Files, since a worker that is left behind would hold a pipe open.
    with tempfile.TemporaryFile("a+") as stdout, tempfile.TemporaryFile("a+") as stderr:
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stdout if merge_stderr else stderr,
            cwd=cwd,
            start_new_session=True,
        )
        try:
            process.wait(timeout)
            fault = "left a process behind" if wait_for_session(process.pid) else None
        except subprocess.TimeoutExpired:
            fault = f"did not end within {timeout} s"
        finally:
            for pid in wait_for_session(process.pid, timeout=0):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            process.wait()
        stdout.seek(0)
        stderr.seek(0)
        output, errors = stdout.read(), stderr.read()
    if fault is None and marker not in output:
        fault = f"did not print {marker!r}"
    if fault is None and process.returncode != status:
        fault = f"exited with status {process.returncode} instead of {status}"
    if fault:
        raise AssertionError(f"the script {fault}\n--- stdout\n{output}\n--- stderr\n{errors}")
    return output


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition, timeout=30):
    """Whether `condition()` became true within `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.02)
    return True


def wait_for_session(session_id, timeout=15):
    """The processes of a session that still run after `timeout` seconds."""

    def list_members():
        members = []
        for pid in psutil.pids():
            with contextlib.suppress(ProcessLookupError):
                if os.getsid(pid) == session_id and is_running(pid):
                    members.append(pid)
        return members

    return [] if wait_until(lambda: not list_members(), timeout) else list_members()
