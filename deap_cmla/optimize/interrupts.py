"""Deferring SIGINT and SIGTERM while they would leave a strategy half updated."""

import os
import signal
import threading
from typing import Any, Self

_DEFAULT_HANDLERS: dict[signal.Signals, Any] = {
    signal.SIGINT: signal.default_int_handler,
    signal.SIGTERM: signal.SIG_DFL,
}


class Terminated(SystemExit):
    """Ends the process after SIGTERM, once the checkpoint is saved. It has the `result` so far."""

    result: Any = None


class Interrupts:
    """While `is_deferring`, a first signal is only noted; at any other time it raises.

    A second Ctrl-C always raises. A handler that the user has installed stays in place.
    """

    def __init__(self) -> None:
        self.is_deferring = True
        self.deferred: BaseException | None = None
        self._signal_numbers: list[signal.Signals] = []
        self._process_id = os.getpid()

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number, default in _DEFAULT_HANDLERS.items():
                if signal.getsignal(number) == default:
                    signal.signal(number, self._handle_signal)
                    self._signal_numbers.append(number)
        return self

    def __exit__(self, *exception: object) -> None:
        for number in self._signal_numbers:
            signal.signal(number, _DEFAULT_HANDLERS[number])

    def _handle_signal(self, number: int, frame: object) -> None:
        if os.getpid() != self._process_id:
            # A process that the objective has forked inherits this handler.
            self.__exit__()
            signal.raise_signal(number)
            return
        is_second = self.deferred is not None
        error = KeyboardInterrupt() if number == signal.SIGINT else Terminated(128 + number)
        if not isinstance(self.deferred, Terminated):
            self.deferred = error
        if not self.is_deferring or (is_second and number == signal.SIGINT):
            raise error

    def allow(self) -> None:
        """Let signals raise, beginning with one that was deferred or that the objective caught."""
        self.is_deferring = False
        if self.deferred:
            raise self.deferred
