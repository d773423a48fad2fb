"""Sessions on all nodes at one isolation level, and the verdict on what they were told."""

from __future__ import annotations

import itertools
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable

from harness.libpq import Connection, DatabaseError

from . import tables
from .checker import anomalies
from .records import COMMITTED, Anomaly, History, Key, Transaction, Values
from .session import Session, lists_in, parse_read
from .workload import Client, Keys

Nodes = dict[str, Callable[[], Connection]]
Role = Callable[[Client, int], None]

# The roles of a node's sessions. A round of transactions starts with a mixture, and ends with a
# race: the more commits fall between a reader's snapshots on two nodes, the likelier it shows.
MIXTURE: list[Role] = [Client.sprint, Client.watch, Client.mix, Client.mix]
RACE: list[Role] = [Client.sprint, Client.glance, Client.sprint, Client.sprint]
ROUND, RACE_FROM = 1000, 400
RECONNECT_PAUSE = 0.1
SHOWN = 3
# Of each role's transactions, this share must commit, and at least so many.
LEAST_SHARE, LEAST_COUNT = 0.1, 10


class Load:
    def __init__(self, nodes: Nodes, level: str, seed: int, faults: bool = False) -> None:
        self.nodes = nodes
        self.level = level
        self.faults = faults
        self.numbers = itertools.count(1)
        self.stopping = threading.Event()
        self.threads: list[threading.Thread] = []
        self.failures: list[str] = []
        self.clients: list[tuple[Client, int]] = []
        self.roles: list[tuple[Role, Transaction]] = []
        keys = Keys()
        for node, connect in nodes.items():
            usable = tables.TABLES if node == "node1" else tables.DISTRIBUTED
            for place in range(len(MIXTURE)):
                session = Session(f"{node}/{place + 1}", connect, level, faults)
                self.clients.append((Client(session, keys, usable, seed), place))

    def start(self, count: int | None) -> None:
        """The sessions go on until they have run this many transactions, or until stop()."""
        for client, place in self.clients:
            thread = threading.Thread(target=self.work, args=(client, place, count), daemon=True)
            self.threads.append(thread)
            thread.start()

    def work(self, client: Client, place: int, count: int | None) -> None:
        session = client.session
        try:
            while not self.stopping.is_set():
                if not session.connection and not self.reconnect(session):
                    continue
                number = next(self.numbers)
                role = (MIXTURE if number % ROUND < RACE_FROM else RACE)[place]
                role(client, number)
                self.roles.append((role, session.current))
                if number == count:
                    self.stopping.set()
        except Exception:
            self.failures.append(f"{session.name}: {traceback.format_exc()}")
            self.stopping.set()
        session.close()

    def reconnect(self, session: Session) -> bool:
        try:
            session.open()
        except DatabaseError:
            if not self.faults:
                raise
            self.stopping.wait(RECONNECT_PAUSE)
        return bool(session.connection)

    def stop(self) -> None:
        self.stopping.set()
        for thread in self.threads:
            thread.join()

    def final_lists(self, node: str, names: list[str]) -> dict[Key, Values]:
        with self.nodes[node]() as connection:
            rows = [row for name in names for row in connection.rows(tables.select(name, "true"))]
        return {key: parse_read(key, text).values for key, text in lists_in(rows).items()}

    def history(self) -> History:
        """The load must have stopped, and nothing may be in doubt."""
        final = self.final_lists("node1", tables.DISTRIBUTED)
        for node in list(self.nodes)[1:]:
            if self.final_lists(node, tables.DISTRIBUTED) != final:
                self.failures.append(f"in the end, {node} reads other lists than node1")
        final.update(self.final_lists("node1", [tables.ORDINARY]))
        return History([transaction for _, transaction in self.roles], final)

    def complaints(self) -> list[str]:
        unforeseen = [text for client, _ in self.clients for text in client.session.unforeseen]
        total = [f"{len(unforeseen)} errors were not foreseen"] if unforeseen else []
        return [*self.failures, *unforeseen[: 2 * SHOWN], *total]

    def too_few_commits(self) -> list[str]:
        tried = Counter(role for role, _ in self.roles)
        committed = Counter(role for role, each in self.roles if each.outcome == COMMITTED)
        # While a node is away, transactions fail much faster than they otherwise commit.
        share = 0 if self.faults else LEAST_SHARE
        return [
            f'only {committed[role]} of {tried[role]} "{role.__name__}" transactions committed'
            for role in dict.fromkeys(MIXTURE + RACE)
            if committed[role] < max(LEAST_COUNT, share * tried[role])
        ]

    def judge(self, history: History, title: str) -> bool:
        """Print the counts and all that is wrong, and tell whether nothing is."""
        start = time.monotonic()
        found = anomalies(history, self.level)
        sessions = [client.session for client, _ in self.clients]
        outcomes = Counter(transaction.outcome for transaction in history.transactions)
        errors = sum((session.errors for session in sessions), Counter[str]())
        print(
            f"{title}, {self.level}: {tally(outcomes)}; errors: {tally(errors)}; "
            f"anomalies: {tally(Counter(each.kind for each in found))}; "
            f"judged in {time.monotonic() - start:.1f} s"
        )
        problems = [*self.complaints(), *self.too_few_commits()]
        problems += [f"{each.kind}:\n{each.text}" for each in shortest(found)]
        print_problems(problems)
        return not problems


def print_problems(problems: list[str]) -> None:
    for problem in problems:
        print("FAILED:", problem.replace("\n", "\n    "))


def tally(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {what}" for what, count in counts.most_common()) or "none"


def shortest(found: list[Anomaly]) -> list[Anomaly]:
    """A few of each kind."""
    ordered = sorted(found, key=lambda each: (each.kind, len(each.text)))
    groups = itertools.groupby(ordered, key=lambda each: each.kind)
    return [each for _, group in groups for each in itertools.islice(group, SHOWN)]
