"""What must come before what, if a history is to have the order that its level promises.

The vertices are points in that order: snapshots and commits. READ COMMITTED has a snapshot for each
statement, and REPEATABLE READ one for the transaction. An rw edge leads from a snapshot to a
commit, and no other rw edge leaves that, so a cycle there is one of transactions without two
adjacent rw edges. At SERIALIZABLE a transaction is a single point, and every cycle counts.
"""

from __future__ import annotations

import bisect
import functools
from typing import NamedTuple

from .graph import Graph
from .records import COMMITTED, READ_COMMITTED, SERIALIZABLE, Key, Statement, Transaction
from .versions import Versions


class Edge(NamedTuple):
    kind: str
    key: Key | None = None


edge = functools.cache(Edge)
WITHIN, SESSION, REAL_TIME = Edge("within"), Edge("session"), Edge("real time")


class Dependencies:
    """The lists must be free of the anomalies that Versions finds."""

    def __init__(self, versions: Versions, level: str) -> None:
        self.versions = versions
        self.level = level
        self.graph: Graph[Edge] = Graph()
        self.owners: list[Transaction] = []  # of each point
        self.commit: dict[Transaction, int] = {}
        self.first: dict[Transaction, int] = {}

        # One that fails has read snapshots too, but they need not fit a serial order.
        self.transactions = [
            each
            for each in versions.history.transactions
            if each.statements and (level != SERIALIZABLE or versions.has_committed(each))
        ]
        for transaction in self.transactions:
            self.add_points(transaction)
        self.add_session_order()
        for transaction in self.transactions:
            for place, statement in enumerate(transaction.statements):
                self.add_conflicts(transaction, place, statement)
        self.add_real_time()

    def is_instant(self, vertex: int) -> bool:
        return vertex >= len(self.owners)

    def add_points(self, transaction: Transaction) -> None:
        if self.level == READ_COMMITTED:
            points = len(transaction.statements) + 1
        else:
            points = 1 if self.level == SERIALIZABLE else 2
        self.owners += [transaction] * points
        vertices = [self.graph.add_vertex() for _ in range(points)]
        for earlier, later in zip(vertices, vertices[1:]):
            self.graph.add_edge(earlier, later, WITHIN)
        self.first[transaction], self.commit[transaction] = vertices[0], vertices[-1]

    def snapshot(self, transaction: Transaction, place: int) -> int:
        """That of a statement. After the last one of READ COMMITTED comes the commit."""
        return self.first[transaction] + (place if self.level == READ_COMMITTED else 0)

    def add_conflicts(self, transaction: Transaction, place: int, statement: Statement) -> None:
        snapshot = self.snapshot(transaction, place)
        # Who waits for a row's lock at READ COMMITTED gets ahead of the statement's snapshot.
        afterwards = self.snapshot(transaction, place + 1)
        for read in statement.reads:
            final, version = self.versions.final(read.key), len(read.of_others)
            if version:
                reader = snapshot if read.from_snapshot else afterwards
                writer = self.commit_of(final[version - 1])
                self.graph.add_edge(writer, reader, edge("wr", read.key))
            if read.from_snapshot and version < len(final):
                self.graph.add_edge(snapshot, self.commit_of(final[version]), edge("rw", read.key))
        if statement.undone or not self.versions.has_committed(transaction):
            return
        for key, value in statement.appends:
            final = self.versions.final(key)
            if version := final.index(value):
                earlier = self.commit_of(final[version - 1])
                if earlier != self.commit[transaction]:
                    self.graph.add_edge(earlier, afterwards, edge("ww", key))

    def commit_of(self, value: int) -> int:
        return self.commit[self.versions.writer[value]]

    def add_session_order(self) -> None:
        """A commit whose outcome was not told may take effect at any later time."""
        latest: dict[str, int] = {}
        for transaction in self.transactions:
            if transaction.session in latest:
                self.graph.add_edge(latest[transaction.session], self.first[transaction], SESSION)
            if transaction.outcome == COMMITTED:
                latest[transaction.session] = self.commit[transaction]

    def add_real_time(self) -> None:
        """A chain of instants, one for each acknowledgement, saves an edge for every pair."""
        told = [each for each in self.transactions if each.outcome == COMMITTED]
        told.sort(key=lambda each: each.end)
        instants = [self.graph.add_vertex() for _ in told]
        for transaction, instant in zip(told, instants):
            self.graph.add_edge(self.commit[transaction], instant, REAL_TIME)
        for earlier, later in zip(instants, instants[1:]):
            self.graph.add_edge(earlier, later, REAL_TIME)
        ends = [each.end for each in told]
        for transaction in self.transactions:
            takers = transaction.statements[: None if self.level == READ_COMMITTED else 1]
            for place, statement in enumerate(takers):
                if count := bisect.bisect_left(ends, statement.start):
                    snapshot = self.snapshot(transaction, place)
                    self.graph.add_edge(instants[count - 1], snapshot, REAL_TIME)
