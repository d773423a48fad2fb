"""Sessions that read, write and build on what they see, and the ledger of what they were told."""

from __future__ import annotations

import itertools
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Collection

from faults.bank import NOT_COMMITTED, OUTCOME_UNKNOWN
from faults.servers import PATIENCE, Violation
from harness.libpq import Connection, DatabaseError, Result

from .relay import NODES, in_background
from .servers import POLL, Cluster

TABLES = ("parent", "child")
FOREIGN_KEY_VIOLATION = "23503"
ACKNOWLEDGED, FAILED, UNKNOWN = "acknowledged", "failed", "unknown"

# The parent that a session tries to delete. Only the operation gives it a child.
DOOMED = 0

# Sessions are busiest just after a fault, and then leave the processors to other clusters.
FIRST_PAUSE = 0.05
LONGEST_PAUSE = 0.5
LARGEST_DRAW = 256


class Session:
    """Reconnects by itself, and serves one case after another."""

    def __init__(self, cluster: Cluster, node: int) -> None:
        self.cluster = cluster
        self.node = node
        self.connection: Connection | None = None

    def close(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = None

    def run(self, sql: str) -> tuple[str, Result]:
        try:
            self.connection = self.connection or self.cluster.connect(self.node)
        except DatabaseError as error:
            return FAILED, Result(sqlstate="08001", error=str(error))
        result = self.connection.execute(sql, 2 * PATIENCE)
        if not result.error:
            return ACKNOWLEDGED, result
        if self.connection.execute("").error:
            self.close()
        certain = self.connection and result.sqlstate not in OUTCOME_UNKNOWN
        return FAILED if certain else UNKNOWN, result


class Ledger:
    """One case's statements. Rows of both tables are known by their ids, which all differ."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.ids = itertools.count(DOOMED + 1)
        self.violations: list[str] = []
        self.outcomes: dict[int, str] = {}
        self.acknowledged: dict[str, set[int]] = {table: set() for table in TABLES}
        self.seen: dict[int, int] = {}  # and on which node first
        self.built_on: dict[int, set[int]] = {node: {DOOMED} for node in NODES}
        self.deletions: set[str] = set()
        self.drawn: set[int] = set()
        self.draws: Counter[int] = Counter()
        self.successes: dict[tuple[int, str], float] = {}  # when the latest began
        self.errors: dict[tuple[int, str], str] = {}

    def run(self, session: Session, action: str, sql: str) -> tuple[str, Result]:
        start = time.monotonic()
        outcome, result = session.run(sql)
        foreseen = NOT_COMMITTED | OUTCOME_UNKNOWN
        if action in ("insert child", "delete parent"):
            foreseen.add(FOREIGN_KEY_VIOLATION)
        if outcome == ACKNOWLEDGED:
            self.successes[session.node, action] = start
        else:
            error = self.errors[session.node, action] = f"{result.sqlstate}: {result.error}"
            if result.sqlstate not in foreseen:
                self.violations.append(f"node{session.node} gave {error}, in: {sql}")
        return outcome, result

    def insert(self, session: Session, table: str, parents: Collection[int] = (DOOMED,)) -> str:
        rows = {next(self.ids): parent for parent in parents}
        values = ", ".join(f"({id}, {parent})" for id, parent in rows.items())
        outcome, _ = self.run(session, f"insert {table}", f"INSERT INTO {table} VALUES {values}")
        with self.lock:
            self.outcomes |= dict.fromkeys(rows, outcome)
            if outcome == ACKNOWLEDGED:
                self.acknowledged[table] |= rows.keys()
        return outcome

    def read(self, session: Session, table: str) -> set[int]:
        with self.lock:
            due = set(self.acknowledged[table])
        outcome, result = self.run(session, f"read {table}", f"SELECT id FROM {table}")
        found = {int(str(row[0])) for row in result.rows} - {DOOMED}
        if outcome == ACKNOWLEDGED:
            self.object_to(due - found, f"a read of {table} on node{session.node} missed rows")
        with self.lock:
            self.seen = dict.fromkeys(found, session.node) | self.seen
        return found

    def write(self, session: Session) -> None:
        self.insert(session, "parent")

    def build(self, session: Session) -> None:
        new = self.read(session, "parent") - self.built_on[session.node]
        if new and self.insert(session, "child", new) == ACKNOWLEDGED:
            self.built_on[session.node] |= new
        self.read(session, "child")

    def draw(self, session: Session) -> None:
        """Blocks grow with use, so draws must too if they are to need new ones."""
        count = min(2 ** self.draws[session.node], LARGEST_DRAW)
        sql = f"SELECT string_agg(nextval('numbers')::text, ' ') FROM generate_series(1, {count})"
        outcome, result = self.run(session, "draw", sql)
        if outcome == ACKNOWLEDGED:
            values = Counter(map(int, str(result.rows[0][0]).split()))
            with self.lock:
                again = [value for value in values if values[value] > 1 or value in self.drawn]
                self.object_to(again, f"node{session.node} gave sequence values again")
                self.drawn |= values.keys()
                self.draws[session.node] += 1

    def delete(self, session: Session) -> bool:
        """Whether the parent is gone, or has been found to have a child."""
        sql = f"DELETE FROM parent WHERE id = {DOOMED}"
        outcome, result = self.run(session, "delete parent", sql)
        self.deletions.add(outcome)
        return outcome == ACKNOWLEDGED or result.sqlstate == FOREIGN_KEY_VIOLATION

    def lag(self, node: int, since: float) -> str | None:
        """What a node has yet to do successfully since then."""
        for action in ("insert parent", "read parent", "insert child", "read child", "draw"):
            if self.successes.get((node, action), 0) < since:
                return f"node{node} cannot {action}: {self.errors.get((node, action), 'it waits')}"
        return None

    def object_to(self, values: Collection[int], complaint: str) -> None:
        if values:
            self.violations.append(f"{complaint}: {len(values)}, from {min(values)}")

    def audit(self, cluster: Cluster, node: int) -> None:
        parents = set(map(int, cluster.insist("SELECT id FROM parent", node)))
        rows = [row.split() for row in cluster.insist("SELECT id, parent FROM child", node)]
        children = {int(id): int(parent) for id, parent in rows}
        present = parents | children.keys()
        failed = {id for id, outcome in self.outcomes.items() if outcome == FAILED}
        acknowledged = self.acknowledged["parent"] | self.acknowledged["child"]
        orphans = [id for id, parent in children.items() if parent not in parents]

        self.object_to(acknowledged - present, f"node{node} lacks acknowledged rows")
        self.object_to(self.seen.keys() - present, f"node{node} lacks rows that were seen")
        self.object_to(failed & present, f"node{node} has rows whose insertion failed")
        self.object_to(orphans, f"node{node} has orphans")
        if DOOMED in parents and ACKNOWLEDGED in self.deletions:
            self.violations.append(f"node{node} has the parent that was deleted")
        if DOOMED not in parents and self.deletions <= {FAILED}:
            self.violations.append(f"node{node} lacks the parent that nobody deleted")

    def raise_violations(self) -> None:
        if self.violations:
            raise Violation("\n".join(dict.fromkeys(self.violations)))


class Load:
    """A session for each kind of work on each node, so that one that waits holds up no other."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.sessions: dict[tuple[int, str], Session] = {}
        self.threads: list[threading.Thread] = []
        self.ledger = Ledger()
        self.stopping = threading.Event()

    def session(self, node: int, purpose: str) -> Session:
        return self.sessions.setdefault((node, purpose), Session(self.cluster, node))

    def once(self, node: int, purpose: str, work: Callable[[Session], object]) -> threading.Thread:
        def guarded(session: Session) -> None:
            try:
                work(session)
            except Exception:
                self.ledger.violations.append(traceback.format_exc())

        self.threads.append(in_background(guarded, self.session(node, purpose)))
        return self.threads[-1]

    def start(self, go: threading.Event) -> None:
        """One round now, which opens the links, and more once the event is set."""
        ready = threading.Semaphore(0)

        def repeat(work: Callable[[Session], None]) -> Callable[[Session], None]:
            def rounds(session: Session) -> None:
                try:
                    work(session)
                finally:
                    ready.release()
                go.wait()
                pause = FIRST_PAUSE
                while not self.stopping.is_set():
                    work(session)
                    self.stopping.wait(pause)
                    pause = min(2 * pause, LONGEST_PAUSE)

            return rounds

        kinds = (self.ledger.write, self.ledger.build, self.ledger.draw)
        self.stopping.clear()
        for node, work in itertools.product(NODES, kinds):
            self.once(node, work.__name__, repeat(work))
        for _ in itertools.product(NODES, kinds):
            ready.acquire()

    def delete(self, session: Session) -> None:
        while not self.ledger.delete(session) and not self.stopping.wait(POLL):
            pass

    def finish(self) -> None:
        self.stopping.set()
        while self.threads:
            self.threads.pop().join()

    def close(self) -> None:
        self.finish()
        for session in self.sessions.values():
            session.close()
