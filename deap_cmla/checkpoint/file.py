"""The checkpoint file.

It is a NumPy archive. Its entry `header` is JSON: the format's version, the run's identity, and
the state as `state.StateSerializer` describes it. The other entries are that state's arrays. The
full segments of a long history are archives too, in a directory beside the file.
"""

import hashlib
import json
import os
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
lazy import filelock

from deap_cmla.arrays import Array
from deap_cmla.checks import PathLike
from deap_cmla.state import Saved, StateSerializer
from deap_cmla.strategies.base import Strategy
from deap_cmla.trials.segments import Segment
lazy from deap_cmla.checkpoint.migrations import MigratingDeserializer
lazy from deap_cmla.checkpoint.version_1 import migrate_version_1

FORMAT = "deap-cmla checkpoint"
VERSION = 4

_SEGMENT_FILE = re.compile(r"[0-9a-f]{32}\.npz(\.partial)?")


class CheckpointError(ValueError):
    """A file is damaged, is no checkpoint, is in use or belongs to another run. It is unchanged."""


def save(strategy: Strategy, path: PathLike) -> None:
    """Write all of the strategy's state to `path`, atomically.

    A file that is already there must be a checkpoint of the same space and strategy.

    >>> import tempfile
    >>> from deap_cmla import PBIL
    >>> strategy = PBIL(10, seed=1)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     save(strategy, f"{directory}/run.ckpt")
    ...     resumed = load(f"{directory}/run.ckpt", PBIL(10, seed=1))
    >>> bool((resumed.ask() == strategy.ask()).all())
    True
    """
    file = CheckpointFile(path, strategy)
    with file.lock():
        if file.path.exists():
            file.read()
        file.write()


def load[S: Strategy](path: PathLike, strategy: S) -> S:
    """Give `strategy`, built and configured as the saved one was, the saved state; and return it.

    Trials that were pending are handed out again, and `tell_trials` still takes their results.
    """
    file = CheckpointFile(path, strategy)
    file.restore(file.read_state()[0])
    return strategy


class CheckpointFile:
    """The file of one run. `identity` holds further facts that a resumed run must share."""

    def __init__(
        self, path: PathLike, strategy: Strategy, identity: dict[str, Any] | None = None
    ) -> None:
        # Resolved once, since an objective may change the working directory.
        self.path = Path(path).expanduser().resolve()
        self._segment_directory = Path(f"{self.path}.history")
        self._strategy = strategy
        self._identity = _identify(strategy) | (identity or {})

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Keep other runs from writing. The system releases the lock of a process that dies."""
        try:
            lock = filelock.FileLock(f"{self.path}.lock", blocking=False).acquire()
        except filelock.Timeout:
            raise CheckpointError(
                f"{self.path} is in use by another run; give each run its own path"
            ) from None
        with lock:
            yield

    def write(self, run_state: Saved | None = None) -> None:
        serializer = StateSerializer()
        header = {
            "format": FORMAT,
            "version": VERSION,
            "numpy_version": np.__version__,
            "identity": self._identity,
            "strategy": serializer.serialize(self._strategy),
            "run": serializer.serialize(run_state),
        }
        header_bytes = np.frombuffer(json.dumps(header).encode(), np.uint8)
        segments = {f"{segment.name}.npz": segment for segment in self._strategy.history.segments}
        directory = self._segment_directory
        try:
            stored = {file.name for file in directory.glob("*")}
            for name in segments.keys() - stored:
                _write_archive(directory / name, segments[name].to_arrays())
            if segments.keys() - stored:
                _sync_directory(directory)
            _write_archive(self.path, serializer.arrays | {"header": header_bytes})
            _sync_directory(self.path.parent)
            for name in filter(_SEGMENT_FILE.fullmatch, stored - segments.keys()):
                (directory / name).unlink(missing_ok=True)
        except OSError as error:
            message = f"cannot write the checkpoint {self.path}: {error.strerror or error}"
            raise OSError(*filter(None, [error.errno]), message) from error

    def read(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The header and the arrays, once the file has proved to be whole and of this run."""
        arrays = _read_archive(self.path)
        try:
            header = json.loads(arrays.pop("header").tobytes())
            if header["format"] != FORMAT:
                raise ValueError(f"its format is {header['format']!r:.100}")
            version, identity = int(header["version"]), dict(header["identity"])
        except (KeyError, TypeError, ValueError) as error:
            raise _describe_damage(self.path, error) from error
        if version > VERSION:
            raise CheckpointError(
                f"{self.path} has format version {version}, and this release reads up to "
                f"{VERSION}; upgrade deap-cmla"
            )
        identity.setdefault("pareto", False)  # Version 1 has no such key.
        for name, expected in self._identity.items():
            if (actual := identity.get(name, expected)) != expected:
                raise CheckpointError(
                    f"{self.path} belongs to another run: its {name} is {actual!s:.300}, and this "
                    f"run's is {expected!s:.300}; give another path, or delete the file to start "
                    "anew"
                )
        return header, arrays

    def read_state(self) -> tuple[Strategy, Any]:
        """The stored strategy, as a new object, and the stored state of the run."""
        header, arrays = self.read()
        strategy = self._strategy
        try:
            if header["version"] == 1:
                stored, run_state = migrate_version_1(header, arrays, strategy)
            else:
                deserializer = MigratingDeserializer(arrays, strategy.space, header["version"])
                stored = deserializer.deserialize(header["strategy"], strategy)
                run_state = deserializer.deserialize(header["run"])
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise _describe_damage(self.path, error) from error
        stored.history.load_segments(self._read_segment)
        numpy_version = str(header.get("numpy_version", np.__version__))
        if numpy_version.split(".")[:2] != np.__version__.split(".")[:2]:
            warnings.warn(
                f"{self.path} was written with NumPy {numpy_version}; with {np.__version__} the "
                "run continues, but may draw other candidates",
                stacklevel=2,
            )
        return stored, run_state

    def restore(self, stored: Strategy) -> None:
        """Give the strategy the state from `read_state`."""
        vars(self._strategy).update(vars(stored))
        self._strategy.retract()

    def _read_segment(self, name: str) -> Segment | None:
        path = self._segment_directory / f"{name}.npz"
        if not _SEGMENT_FILE.fullmatch(f"{name}.npz") or not path.exists():
            # The search does not depend on the history, so the run can continue.
            message = f"{path.parent} is missing or incomplete; its trials count as dropped"
            warnings.warn(message, stacklevel=2)
            return None
        return Segment.from_arrays(_read_archive(path), name)


def _write_archive(path: Path, arrays: Mapping[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = Path(f"{path}.partial")
    try:
        with partial_path.open("wb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)


def _sync_directory(directory: Path) -> None:
    # A rename is durable only once its directory is synced, which Windows cannot do.
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _read_archive(path: Path) -> dict[str, Array]:
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                # NumPy would stop short of the checksum in an array whose shape is damaged.
                if entry := archive.zip and archive.zip.testzip():
                    raise ValueError(f"{entry} fails its checksum")
                return dict(archive)
        except Exception as error:
            # zipfile and NumPy raise many types on a damaged archive.
            raise _describe_damage(path, error) from error


def _describe_damage(path: Path, error: Exception) -> CheckpointError:
    return CheckpointError(f"{path} is damaged, or is not a checkpoint ({error})")


def _identify(strategy: Strategy) -> dict[str, Any]:
    space = repr(strategy.space)
    if len(space) > 250:
        space = f"{space[:200]}... ({hashlib.sha256(space.encode()).hexdigest()[:16]})"
    return {"strategy": type(strategy).__name__, "space": space} | strategy.get_identity()
