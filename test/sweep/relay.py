"""Carries all connections between the servers, cuts them, and holds back one operation's messages.

A node's address names only a host, 127.0.0.1N for node N, and so the port is the caller's PGPORT.
That tells who calls, even if the connection carries nothing.
"""

from __future__ import annotations

import select
import socket
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

from .wire import Origin, Request, read_reply, read_request

NODES = (1, 2, 3)
ETCD = 4
COORDINATOR = 1  # of every operation
HEARTBEATS = {"gossip", "ping"}

Pair = frozenset[int]


def host(server: int) -> str:
    return f"127.0.0.1{server}"


def in_background(work: Callable[..., object], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


@dataclass(frozen=True, order=True)
class Message:
    is_reply: bool
    peer: int
    kind: str
    ordinal: int  # among the transaction's requests of that kind to that peer

    def __str__(self) -> str:
        ordinal = self.ordinal if self.ordinal > 1 else ""
        return f"{self.kind}{ordinal}-{'from' if self.is_reply else 'to'}-{self.peer}"


class Channel:
    """One connection."""

    def __init__(self, caller: int, callee: int, near: socket.socket) -> None:
        self.caller = caller
        self.callee = callee
        self.sockets = [near]
        self.broken = False
        self.origin: Origin | None = None
        self.asked: dict[int, Message] = {}

    def sever(self) -> None:
        self.broken = True
        for end in self.sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Watch:
    """Follows the transactions that have a request which marks them as the operation's."""

    def __init__(self, marks: Callable[[Request], bool], holds: Callable[[Message], bool]) -> None:
        self.marks = marks
        self.holds = holds
        self.origins: set[Origin] = set()
        self.counts: Counter[tuple[Origin, int, str]] = Counter()
        self.channels: set[Channel] = set()
        self.held: set[Message] = set()
        self.released: set[Message] = set()  # but not yet sent on

    def name(self, channel: Channel, frame: bytes, is_request: bool) -> Message | None:
        return (self.name_request if is_request else self.name_reply)(channel, frame)

    def name_request(self, channel: Channel, frame: bytes) -> Message | None:
        request = read_request(frame)
        if not request:
            return None
        origin = channel.origin = request.origin or channel.origin
        if origin and self.marks(request):
            self.origins.add(origin)
        if not origin or origin not in self.origins or request.kind in HEARTBEATS:
            return None
        key = (origin, channel.callee, request.kind)
        self.counts[key] += 1
        self.channels.add(channel)
        channel.asked[request.number] = Message(True, *key[1:], self.counts[key])
        return Message(False, *key[1:], self.counts[key])

    def name_reply(self, channel: Channel, frame: bytes) -> Message | None:
        number = read_reply(frame) if channel in self.channels else None
        return None if number is None else channel.asked.pop(number, None)


def chunks(source: socket.socket) -> Iterator[bytes]:
    with suppress(OSError):
        while chunk := source.recv(65536):
            yield chunk


def frames(source: socket.socket, from_client: bool) -> Iterator[bytes]:
    """PostgreSQL's messages: a type and a length, except that a client's first has no type."""
    pending = b""
    start = 0 if from_client else 1
    for chunk in chunks(source):
        pending += chunk
        while len(pending) >= start + 4:
            end = start + int.from_bytes(pending[start : start + 4], "big")
            if len(pending) < end:
                break
            yield pending[:end]
            pending, start = pending[end:], 1


def listen_on_all_hosts() -> dict[int, socket.socket]:
    """A listener for each server, all with one port."""
    while True:
        listeners = {ETCD: socket.create_server((host(ETCD), 0))}
        port = listeners[ETCD].getsockname()[1]
        with suppress(OSError):
            return listeners | {node: socket.create_server((host(node), port)) for node in NODES}


class Relay:
    def __init__(self, ports: dict[int, int]) -> None:
        self.server_ports = ports
        self.changed = threading.Condition()
        self.cuts: set[Pair] = set()
        self.channels: set[Channel] = set()
        self.watch: Watch | None = None
        self.listeners: list[socket.socket] = []
        self.caller_ports: dict[int, int] = {}
        for caller in NODES:
            for callee, listener in listen_on_all_hosts().items():
                self.listeners.append(listener)
                self.caller_ports[caller] = listener.getsockname()[1]
                in_background(self.accept, listener, caller, callee)

    def close(self) -> None:
        while self.listeners:
            self.listeners.pop().shutdown(socket.SHUT_RDWR)
        self.sever(lambda channel: True)

    def accept(self, listener: socket.socket, caller: int, callee: int) -> None:
        with listener, suppress(OSError):
            while True:
                in_background(self.carry, Channel(caller, callee, listener.accept()[0]))

    def carry(self, channel: Channel) -> None:
        near = channel.sockets[0]
        with self.changed:
            self.channels.add(channel)
            was_cut = self.is_cut(channel)
        with near, socket.socket() as far, suppress(OSError):
            self.await_passage(channel)
            hangup = select.poll()
            hangup.register(near, select.POLLRDHUP)
            if not (was_cut and hangup.poll(0)):
                channel.sockets.append(far)
                far.connect(("127.0.0.1", self.server_ports[channel.callee]))
                for end in channel.sockets:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                replies = in_background(self.pump, channel, far, near, False)
                self.pump(channel, near, far, True)
                replies.join()
        with self.changed:
            self.channels.remove(channel)

    def pump(
        self, channel: Channel, source: socket.socket, sink: socket.socket, from_client: bool
    ) -> None:
        followed = channel.caller == COORDINATOR and channel.callee != ETCD
        try:
            for data in frames(source, from_client) if followed else chunks(source):
                with self.turn(channel, data, from_client) if followed else nullcontext():
                    self.await_passage(channel)
                    sink.sendall(data)
            self.await_passage(channel)
            sink.shutdown(socket.SHUT_WR)
        except OSError:
            channel.sever()

    def is_cut(self, channel: Channel) -> bool:
        return Pair((channel.caller, channel.callee)) in self.cuts

    def await_passage(self, channel: Channel) -> None:
        """What meets a cut arrives when that has healed, as it does with TCP."""
        with self.changed:
            self.changed.wait_for(lambda: channel.broken or not self.is_cut(channel))
        if channel.broken:
            raise ConnectionResetError

    @contextmanager
    def turn(self, channel: Channel, frame: bytes, is_request: bool) -> Iterator[None]:
        """Waits until the message may be sent on."""
        with self.changed:
            watch = self.watch
            message = watch and watch.name(channel, frame, is_request)
        if not watch or not message or not watch.holds(message):
            yield
            return
        released = watch.released
        try:
            with self.changed:
                watch.held.add(message)
                self.changed.notify_all()
                self.changed.wait_for(
                    lambda: channel.broken or self.watch is not watch or message in released
                )
            yield
        finally:
            with self.changed:
                watch.held.discard(message)
                released.discard(message)
                self.changed.notify_all()

    def follow(self, watch: Watch | None) -> None:
        """Releases all that the previous one holds."""
        with self.changed:
            self.watch = watch
            self.changed.notify_all()

    def await_held(self, wanted: Callable[[Message], bool], seconds: float) -> list[Message]:
        with self.changed:
            assert self.watch
            held = self.watch.held
            return self.changed.wait_for(lambda: sorted(filter(wanted, held)), seconds)

    def release(self, message: Message) -> None:
        """Returns when it has been sent on, so that the next fault cannot overtake it."""
        with self.changed:
            assert self.watch
            released = self.watch.released
            released |= self.watch.held & {message}
            self.changed.notify_all()
            self.changed.wait_for(lambda: message not in released)

    def cut(self, pairs: Iterable[Pair]) -> None:
        """Only these are cut from now on."""
        with self.changed:
            self.cuts = set(pairs)
            self.changed.notify_all()

    def sever(self, chosen: Callable[[Channel], bool]) -> None:
        with self.changed:
            for channel in filter(chosen, self.channels):
                channel.sever()
            self.changed.notify_all()
