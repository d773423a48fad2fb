"""The operations, the faults, and which of their combinations differ."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from .relay import COORDINATOR, ETCD, NODES, Message, Pair


@dataclass(frozen=True)
class Fault:
    name: str
    killed: frozenset[int] = frozenset()
    cuts: frozenset[Pair] = frozenset()
    reset: int | None = None  # the node to which the operation's own link is lost

    def separates(self, one: int, other: int) -> bool:
        return bool(self.killed & {one, other}) or Pair((one, other)) in self.cuts

    def stops(self, peer: int) -> bool:
        """Whether the operation's messages to and from that node are lost."""
        return self.reset == peer or self.separates(COORDINATOR, peer)

    def after(self, earlier: Fault) -> Fault:
        return Fault(self.name, self.killed | earlier.killed, self.cuts | earlier.cuts, self.reset)

    def sides(self, has_etcd: bool, unfenced: int) -> list[tuple[int, ...]]:
        """The groups of nodes of which one is to go on. There is a choice only after a cut."""
        for size in (3, 2, 1) if has_etcd else (3, 2):
            groups = [
                group
                for group in combinations(NODES, size)
                if not any(self.separates(one, other) for one in group for other in group)
                and not (has_etcd and size < unfenced and self.separates(group[0], ETCD))
            ]
            if groups:
                return groups
        return []


def spell(servers: tuple[int, ...]) -> str:
    return "".join("e" if server == ETCD else str(server) for server in servers)


def split(*side: int) -> Fault:
    cuts = {Pair((one, other)) for one in side for other in (*NODES, ETCD) if other not in side}
    return Fault(f"split-{spell(side)}", cuts=frozenset(cuts))


def faults(has_etcd: bool) -> Iterator[Fault]:
    for nodes in (*combinations(NODES, 1), *combinations(NODES, 2)):
        yield Fault(f"kill-{spell(nodes)}", killed=frozenset(nodes))
    yield from (split(node) for node in NODES)
    if has_etcd:
        yield from (split(node, ETCD) for node in NODES)
        yield split(ETCD)
    for nodes in combinations(NODES, 2):
        yield Fault(f"cut-{spell(nodes)}", cuts=frozenset([Pair(nodes)]))
    yield from (Fault(f"reset-{node}", reset=node) for node in NODES if node != COORDINATOR)


@dataclass(frozen=True)
class Operation:
    """Unless it says otherwise, a session inserts a parent."""

    name: str
    parents: tuple[int, ...]  # the nodes that hold that table, the primary first
    children: tuple[int, ...]
    symmetric: bool = False  # node2 and node3 have the same part
    locks_parent: bool = False  # the session inserts a child, while another deletes its parent
    moves_to: tuple[int, ...] = ()  # the step that changes who is written, as the parents move
    without: int | None = None  # the failover after this node has been cut off from all


OPERATIONS = (
    Operation("failover", (3, 1, 2), (1, 2, 3), without=3),
    Operation("shrink", (1, 2, 3), (1, 2, 3), moves_to=(1, 2)),
    Operation("grow", (2, 1), (1, 2, 3), moves_to=(2, 1, 3)),
    Operation("two", (1, 2), (1, 3)),
    Operation("three", (1, 2, 3), (1, 2, 3), symmetric=True),
    Operation("remote", (2, 3), (2, 1)),
    Operation("child", (2, 3), (3, 1), locks_parent=True),
)


@dataclass(frozen=True)
class Recording:
    """An operation without a fault. It need not send the same with etcd and without."""

    operation: Operation
    has_etcd: bool

    def __str__(self) -> str:
        return f"{self.operation.name}/{'etcd' if self.has_etcd else 'operator'}"

    def cases(self, messages: list[Message]) -> Iterator[Case]:
        for position in range(len(messages)):
            for fault in faults(self.has_etcd):
                yield Case(self.operation, self.has_etcd, tuple(messages), position, fault)


@dataclass(frozen=True)
class Case:
    operation: Operation
    has_etcd: bool
    messages: tuple[Message, ...]
    position: int  # of the first message that is not delivered before the fault
    fault: Fault

    def __str__(self) -> str:
        recording = Recording(self.operation, self.has_etcd)
        return f"{recording}/{self.messages[self.position]}/{self.fault.name}"

    @property
    def start(self) -> int:
        """Until this message, nothing that the operation has done outlasts its links."""
        return next(i for i, message in enumerate(self.messages) if message.kind == "prepare")

    def has_same_effect(self, other: Fault) -> bool:
        """A node that is cut off already might as well be dead, or on either side of a split."""
        servers = {*NODES, ETCD} if self.has_etcd else set(NODES)
        servers.discard(self.operation.without or 0)
        effects = [
            (each.killed & servers, {pair for pair in each.cuts if pair <= servers}, each.reset)
            for each in (self.fault, other)
        ]
        return effects[0] == effects[1]

    def is_like_another(self) -> bool:
        """Whether a case that is kept leaves all servers in the same state."""
        operation, fault = self.operation, self.fault
        message, *later = self.messages[self.position :]
        stopped = {each.peer for each in self.messages if fault.stops(each.peer)}
        writers = {each.peer for each in self.messages if each.kind == "prepare"}

        if fault != next(filter(self.has_same_effect, faults(self.has_etcd))):
            return True
        if operation.symmetric and stopped == {3}:
            return True

        # The operation does not notice it, so one moment is as good as another.
        if not stopped:
            return self.position != self.start or fault.reset is not None

        # A lock can be missed at any time, though no message is.
        if not stopped & writers:
            return False

        # It is bound to fail, as it does if the first PREPARE is lost.
        if self.position < self.start:
            return True

        # The message arrives in any case, so the fault might as well come after it.
        if message.peer not in stopped:
            return True

        # What a coordinator has heard dies with it, unless it has heard all and acted.
        among_replies = message.is_reply and bool(later) and later[0].is_reply
        return COORDINATOR in fault.killed and among_replies
