"""Runs an operation: to record its messages, or to inflict a fault at one of them."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from faults.servers import PATIENCE, Violation, wait_until
from harness.cluster import crashes_in

from .load import ACKNOWLEDGED, DOOMED, TABLES, Ledger, Load, Session
from .plan import Case, Fault, Operation, split
from .relay import COORDINATOR, NODES, Message, Watch
from .servers import LEASE, POLL, Cluster
from .wire import Request

T = TypeVar("T")

# Messages that a recording finds within this time of each other are put in a fixed order.
ROUND = 0.03
# An operation that has committed and then been silent for so long has ended.
SILENCE = 0.5
# How long a failover takes at most, unless the machine is busy.
FAILOVER = 2.5 * LEASE

SCHEMA = f"""
    CREATE TABLE parent (id int PRIMARY KEY, unused int) ZONE parent;
    CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent) ZONE child;
    CREATE SEQUENCE numbers;
    INSERT INTO parent VALUES ({DOOMED})"""

UNFENCED = """
    SELECT name FROM colocate.member m
    WHERE NOT EXISTS (SELECT FROM colocate.fence f WHERE f.node = m.id AND f.term >= m.term)"""

HOLDERS = """
    SELECT z.name, m.name
    FROM colocate.replica r
    JOIN colocate.zone z ON z.id = r.zone
    JOIN colocate.member m ON m.id = r.node
    WHERE r.state <> 'stale' AND z.name <> 'Default'
    ORDER BY z.name DESC, NOT r.is_primary, m.name"""

# Opens the session's links. Its last messages may still be on their way, so it says its origin.
WARM_UP = """
    SELECT pg_backend_pid(), (extract(epoch FROM now() - '2000-01-01 UTC') * 1e6)::int8, count(*)
    FROM parent, child"""

PREPARED = "SELECT gid FROM pg_prepared_xacts"


class Missed(Exception):
    """The operation took another course, as when a busy machine gets a node fenced."""


def spread(nodes: tuple[int, ...]) -> str:
    return f"REPLICAS={len(nodes)}, DATA_NODES_FILTER='$[?(@.n in {list(nodes)})]'"


class Trial:
    def __init__(self, load: Load, operation: Operation) -> None:
        self.load = load
        self.cluster: Cluster = load.cluster
        self.relay = self.cluster.relay
        self.operation = operation
        self.ledger = load.ledger = Ledger()
        self.go = threading.Event()
        self.fault = Fault("none")
        self.operator: threading.Thread | None = None
        self.outcome = ""

    def set_up(self) -> None:
        places = dict(zip(TABLES, (self.operation.parents, self.operation.children)))
        script = ["DROP TABLE IF EXISTS child, parent", "DROP SEQUENCE IF EXISTS numbers"]
        moves = []
        for zone, nodes in places.items():
            # The lowest node becomes the primary, unless another has the table first.
            first = nodes if nodes[0] == min(nodes) else nodes[:1]
            script.append(f"DROP ZONE IF EXISTS {zone}")
            script.append(f"CREATE ZONE {zone} WITH PARTITIONS=1, {spread(first)}")
            moves.append(f"ALTER ZONE {zone} SET {spread(nodes)}")
        self.cluster.insist(";".join([*script, SCHEMA, *moves]))
        wait_until(self.cluster.obstacle, "the tables to be placed", POLL)
        found = self.cluster.insist(HOLDERS)
        if found != [
            f"{zone} node{node}"
            for zone, (primary, *backups) in places.items()
            for node in (primary, *sorted(backups))
        ]:
            raise Missed(f"the replicas are {found}")
        self.load.start(self.go)

    def begin(self, holds: Callable[[Message], bool]) -> Watch:
        operation = self.operation
        session = self.load.session(COORDINATOR, "operation")
        session.close()
        outcome, result = session.run(WARM_UP)
        if outcome != ACKNOWLEDGED:
            raise Missed(result.error)
        pid, warmed = (int(str(value)) for value in result.rows[0][:2])

        def marks(request: Request) -> bool:
            if operation.without:
                return request.kind == "ddl_lock"
            if operation.moves_to:
                return request.kind == "pause_partition"
            origin = request.origin
            return bool(origin and origin.pid == pid and origin.start > warmed)

        def insert(session: Session) -> None:
            table = "child" if operation.locks_parent else "parent"
            self.outcome = self.ledger.insert(session, table)

        watch = Watch(marks, holds)
        self.relay.follow(watch)
        if operation.without:
            self.inflict(split(operation.without), watch)
            self.go.set()
        elif operation.moves_to:
            self.cluster.insist(f"ALTER ZONE parent SET {spread(operation.moves_to)}")
        else:
            self.load.once(COORDINATOR, "operation", insert)
        return watch

    def inflict(self, fault: Fault, watch: Watch) -> None:
        self.fault = fault.after(self.fault)
        self.relay.cut(self.fault.cuts)
        self.cluster.kill(fault.killed)
        self.relay.sever(lambda each: each in watch.channels and each.callee == fault.reset)
        self.call_operator()

    def sides(self) -> list[tuple[int, ...]]:
        sides = self.fault.sides(self.cluster.has_etcd, 2 if self.operation.without else 3)
        # Where the operator has a choice, the coordinator is fenced.
        return sides if self.cluster.has_etcd else sides[-1:]

    def call_operator(self) -> None:
        """Without etcd, the majority is asked to fence the third node."""
        if self.cluster.has_etcd or (self.operator and self.operator.is_alive()):
            return
        for side in self.sides():
            for node in set(NODES) - set(side):
                sql = f"SELECT colocate.fence_node('node{node}')"
                self.operator = self.load.once(
                    side[-1], "operator", lambda session: self.ledger.run(session, "fence", sql)
                )

    def await_progress(self) -> str:
        """Waits until one side has fenced the rest, and works again if it has every partition."""
        start = time.monotonic()
        fenced: dict[tuple[int, ...], float] = {}
        verdict = "nobody can go on"

        def lag(side: tuple[int, ...]) -> str | None:
            nonlocal verdict
            names = {f"node{node}" for node in side}
            if rest := set(self.cluster.values(side[-1], UNFENCED)) - names:
                self.call_operator()
                error = self.ledger.errors.get((side[-1], "fence"), "")
                return f"node{side[-1]} has not fenced {sorted(rest)} {error}"
            since = fenced.setdefault(side, time.monotonic())
            holders = [row.split() for row in self.cluster.values(side[-1], HOLDERS)]
            if {zone for zone, name in holders if name in names} != set(TABLES):
                verdict = f"{'+'.join(sorted(names))} lacks a partition"
                return "it may yet settle something" if time.monotonic() < since + LEASE else None
            verdict = f"{'+'.join(sorted(names))} went on"
            lags = (self.ledger.lag(node, since) for node in side)
            return next(filter(None, lags), None) or self.cluster.first_answer(PREPARED, side)

        def obstacle() -> str | None:
            if not self.sides():
                return "leases are running out" if time.monotonic() < start + LEASE else None
            lags = [lag(side) for side in self.sides()]
            return "; ".join(map(str, lags)) if all(lags) else None

        wait_until(obstacle, "the survivors to go on", POLL)
        return verdict

    def check(self) -> None:
        self.relay.follow(None)
        self.go.set()
        self.cluster.heal()
        wait_until(self.cluster.obstacle, "the cluster to recover", POLL)
        self.load.finish()
        wait_until(lambda: self.cluster.first_answer(PREPARED), "recovery", POLL)
        for node in NODES:
            self.ledger.audit(self.cluster, node)
        for row in self.cluster.insist("SELECT * FROM colocate.verify()"):
            self.ledger.violations.append(f"colocate.verify() says: {row}")
        self.ledger.violations += crashes_in(self.cluster.logs())

    def record(self) -> list[Message]:
        self.begin(lambda message: True)
        messages: list[Message] = []
        committed = False
        while self.relay.await_held(lambda message: True, SILENCE if committed else PATIENCE / 4):
            time.sleep(ROUND)
            for message in self.relay.await_held(lambda message: True, 0):
                # A step that could not get its locks is taken anew.
                if message in messages:
                    del messages[messages.index(message) :]
                messages.append(message)
                self.relay.release(message)
            asked, answered = (
                {m.peer for m in messages if (m.kind, m.is_reply) == key}
                for key in (("prepare", False), ("commit_prepared", True))
            )
            committed = bool(asked) and asked == answered
        if not committed or self.outcome not in ("", ACKNOWLEDGED):
            raise Missed(f"it did not commit after {' '.join(map(str, messages))}")
        return messages

    def delete_parent(self, fault: Fault) -> None:
        """If only the lock is lost, the rest of the commit is slow, so that this can do harm.

        No other session runs meanwhile. One that found half of the commit would hold back the
        deleter until it was whole.
        """
        holder, writer = self.operation.parents[0], self.operation.children[0]
        node = writer if fault.separates(holder, writer) else holder
        deleter = self.load.once(node, "delete", self.load.delete)
        if fault.stops(holder) and not fault.stops(writer):
            # This is a head start, not a wait: a sound cluster may well keep the deleter out.
            deleter.join(LEASE / 2 if fault.reset else FAILOVER)

    def strike(self, case: Case) -> str:
        """Lets the messages pass in the recorded order, up to that of the case."""
        first = min(case.start, case.position)
        passed: set[Message] = set(case.messages[:first])
        watch = self.begin(lambda message: message in case.messages and message not in passed)
        for position in range(first, case.position + 1):
            message = case.messages[position]
            if not self.relay.await_held(message.__eq__, PATIENCE / 4):
                raise Missed(f"{message} did not come")
            if position < case.position:
                passed.add(message)
                self.relay.release(message)

        self.inflict(case.fault, watch)
        if self.operation.locks_parent:
            self.delete_parent(case.fault)
        self.go.set()
        self.relay.follow(None)
        return self.await_progress()

    def run(self, action: Callable[[], T]) -> T:
        """The checks hold even if the action misses its moment."""
        try:
            self.set_up()
            try:
                result = action()
            except Missed:
                self.check()
                raise
            self.check()
            return result
        except Violation as error:
            self.ledger.violations.append(str(error))
            raise
        finally:
            self.load.stopping.set()
            self.go.set()
            self.ledger.raise_violations()
