"""The broker: listens on loopback if it can, and survives the death of an idle worker."""

from typing import Any

import zmq
from scoop.broker.brokerzmq import TASK, Broker

LOOPBACK_ADDRESS = "127.0.0.1"


def restrict_to_loopback(endpoint: str) -> str:
    """`endpoint` with loopback in place of the wildcard address."""
    return endpoint.replace("tcp://*:", f"tcp://{LOOPBACK_ADDRESS}:")


def patch_broker(is_loopback_only: bool) -> None:
    """Patch the brokers that this process creates."""
    initialize = Broker.__init__

    def initialize_broker(
        broker: Any, tSock: str = "tcp://*:*", mSock: str = "tcp://*:*", **options: Any
    ) -> None:
        if is_loopback_only:
            tSock, mSock = restrict_to_loopback(tSock), restrict_to_loopback(mSock)
        initialize(broker, tSock, mSock, **options)
        _skip_dead_workers(broker)

    Broker.__init__ = initialize_broker


def _skip_dead_workers(broker: Any) -> None:
    """A message for a dead worker would end the broker's thread, and the run would hang."""
    send = broker.task_socket.send_multipart

    def send_or_requeue(frames: list[bytes]) -> None:
        try:
            send(frames)
        except zmq.ZMQError as error:
            if error.errno != zmq.EHOSTUNREACH:
                raise
            if frames[1] == TASK and broker.available_workers:
                send_or_requeue([broker.available_workers.popleft(), *frames[1:]])
            elif frames[1] == TASK:
                broker.unassigned_tasks.appendleft((None, frames[2]))

    broker.task_socket.send_multipart = send_or_requeue
