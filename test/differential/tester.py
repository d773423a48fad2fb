"""Runs the cases of one schema after another, and reports each difference with a reproduction."""

from __future__ import annotations

import random
import time
from collections import Counter
from pathlib import Path

from harness.cluster import Cluster, FreshClusters, crashes_in
from harness.installation import Installation
from harness.libpq import Connection, DatabaseError, Result, Row

from .cases import NODES, Case, command, make_case, tables_needed
from .choices import Choices, simplifications
from .compare import Difference, compare, error_kind, outcome, show
from .library import library_script
from .mover import Mover
from .queries import Query
from .rules import add_rules
from .schema import Table, make_tables, setup_script, teardown_script

CASES_PER_SCHEMA = 100
# How many differences of one kind are shown: wrong answers have many causes, a crash mostly one.
REPORTS = {"wrong": 30, "error": 3, "crash": 2}
SHRINK_SECONDS = 5
# What plain PostgreSQL cannot do, or not quickly, has no answer to compare with.
NO_ANSWER = ("0A000", "57014")
RESET = "RESET ALL; DEALLOCATE ALL"
EMPTY_JOURNAL = "DELETE FROM journal"


class Found(Exception):
    """The cluster and the reference differ on a statement."""

    def __init__(self, difference: Difference, statement: str) -> None:
        super().__init__()
        self.difference = difference
        self.statement = statement
        # Among the statements of its case, if it is one of them.
        self.position: int | None = None


class NoAnswer(Exception):
    """The reference could not run a statement."""


class Tester:
    def __init__(
        self, installation: Installation, folder: Path, distributed: bool, moving: bool
    ) -> None:
        """Unless distributed, a second plain database stands in for the cluster."""
        self.distributed = distributed
        self.moving = moving
        self.mover: Mover | None = None
        self.clusters = FreshClusters(installation, folder / "subject")
        (folder / "subject").mkdir()
        self.plain = Cluster(
            installation,
            folder / "reference",
            *("--nodes=1", "--no-join", "--set=shared_preload_libraries="),
        )
        self.reference = self.plain.connect(NODES[0], statement_timeout="2s")
        self.sessions: dict[str, Connection] = {}
        self.tables: list[Table] = []
        self.backwards = False
        self.counts: Counter[str] = Counter()
        self.differences: Counter[str] = Counter()
        self.start_afresh()

    def stop_moving(self) -> None:
        if self.mover:
            self.mover.stopping.set()
            session = self.sessions[NODES[0]]
            for (epoch,) in session.execute("SELECT epoch FROM colocate.cluster").rows:
                self.counts["changes of placement"] += int(epoch or 0)

    def start_afresh(self) -> None:
        self.stop_moving()
        for session in set(self.sessions.values()):
            session.close()
        self.reference.rows("ROLLBACK")
        self.reference.rows(f"{RESET}; DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        if self.distributed:
            cluster = self.clusters.next()
            self.sessions = {node: cluster.connect(node, statement_timeout="20s") for node in NODES}
            self.mover = Mover(cluster.connect(NODES[1])) if self.moving else None
        else:
            self.reference.execute("DROP DATABASE IF EXISTS subject WITH (FORCE)")
            self.reference.rows("CREATE DATABASE subject")
            self.sessions = dict.fromkeys(NODES, self.plain.connect(NODES[0], "subject"))
        self.reference.rows(";".join(library_script(False)))
        self.sessions[NODES[0]].rows(";".join(library_script(self.distributed)))

    def execute(self, node: str, sql: str) -> Result:
        try:
            return self.sessions[node].execute(sql, 40)
        except DatabaseError:
            raise Found(Difference("hang", "no answer, despite statement_timeout"), sql) from None

    def require(self, node: str, sql: str) -> list[Row]:
        result = self.execute(node, sql)
        if result.error:
            raise Found(Difference(error_kind(result), f"got {outcome(result)}"), sql)
        return result.rows

    def check(self, node: str, query: Query) -> Result:
        self.reference.send(query.sql)
        try:
            actual = self.execute(node, query.sql)
        finally:
            self.reference.result(query.sql)
        expected = self.reference.results[-1]
        if expected.sqlstate in NO_ANSWER or actual.error.startswith("FULL JOIN is only"):
            raise NoAnswer()
        difference = compare(actual, expected, query.order)
        if difference:
            raise Found(difference, query.sql)
        return expected

    def create_schema(self) -> None:
        self.reference.rows(";".join(setup_script(self.tables, False, False)))
        for sql in setup_script(self.tables, self.distributed, self.backwards):
            self.require(NODES[0], sql)

    def drop_schema(self) -> None:
        for table in self.tables:
            for node in NODES if table.zone else NODES[:1]:
                self.check(node, command(f"TABLE {table.name}"))
        if self.distributed:
            verify = "SELECT * FROM colocate.verify()"
            faults = self.require(NODES[0], verify)
            if faults:
                raise Found(Difference("verify() finds faults", show(faults)), verify)
        self.remove_schema()

    def remove_schema(self) -> None:
        self.reference.rows(";".join([*teardown_script(self.tables, False), EMPTY_JOURNAL]))
        self.require(NODES[0], EMPTY_JOURNAL)
        self.require(NODES[0], ";".join(teardown_script(self.tables, self.distributed)))

    def run_case(self, case: Case) -> list[Result]:
        if case.settings:
            self.require(case.node, ";".join(f"SET {setting}" for setting in case.settings))
        results: list[Result] = []
        try:
            for query in case.statements:
                results.append(self.check(case.node, query))
        except Found as found:
            found.position = len(results)
            raise
        if case.settings or len(case.statements) > 1:
            self.check(case.node, command(RESET))
        contents = [self.check(case.node, command(f"TABLE {t.name}")).rows for t in case.written]
        for table, rows in zip(case.written, contents):
            table.rows = rows
        return results

    def recover(self, case: Case) -> None:
        """After a case that was cut short, return to the state before it."""
        try:
            self.reference.rows(f"ROLLBACK; {RESET}")
            self.require(case.node, f"ROLLBACK; {RESET}")
            if not self.crashes():
                if case.lasting:
                    self.remove_schema()
                    self.create_schema()
                return
        except (Found, DatabaseError):
            pass
        self.start_afresh()
        self.create_schema()

    def crashes(self) -> list[str]:
        return crashes_in(self.clusters.cluster.logs()) if self.clusters.cluster else []

    def name_crash(self, found: Found) -> None:
        """A crash shows as a lost connection; the log tells one from another."""
        crashes = self.crashes()
        if crashes:
            cause = crashes[0].partition("TRAP: ")[2].rpartition(", PID")[0]
            found.difference = Difference(f"crash {cause}".strip(), crashes[0])

    def fails(self, case: Case) -> Found | None:
        """Run a case that leaves no trace."""
        try:
            self.run_case(case)
        except NoAnswer:
            self.recover(case)
        except Found as found:
            self.name_crash(found)
            self.recover(case)
            return found
        return None

    def shrink(self, choices: list[int], case: Case, found: Found) -> tuple[Case, Found]:
        """A shorter case with the same kind of difference, if one turns up in time."""
        kind = found.difference.kind
        # Each crash costs a restart.
        deadline = time.monotonic() + SHRINK_SECONDS * (4 if kind.startswith("crash") else 1)
        traceless = make_case(Choices(choices), self.tables, False)
        size = traceless.size()
        if case.lasting and (again := self.fails(traceless)) and again.difference.kind == kind:
            case, found = traceless, again
        candidates = simplifications(choices)
        tried = set()
        while time.monotonic() < deadline and (candidate := next(candidates, None)) is not None:
            replay = Choices(candidate)
            smaller = make_case(replay, self.tables, False)
            if smaller.size() >= size or repr(smaller) in tried:
                continue
            tried.add(repr(smaller))
            again = self.fails(smaller)
            if again and again.difference.kind == kind:
                case, found, size = smaller, again, smaller.size()
                candidates = simplifications(replay.made)

        shorter_cases = iter(()) if case.lasting else case.shorter(found.position or 0)
        while shorter := next(shorter_cases, None):
            again = self.fails(shorter)
            if again and again.difference.kind == kind:
                case, found = shorter, again
                shorter_cases = case.shorter(found.position or 0)
        return case, found

    def report(self, where: str, found: Found, case: Case | None) -> None:
        lines = []
        if case:
            lines += [f"\\c :{case.node}"] if case.node != NODES[0] else []
            lines += [f"SET {setting};" for setting in case.settings]
            lines += [f"{query.sql};" for query in case.statements[: found.position]]
        lines.append(f"{found.statement};")
        tables = tables_needed(" ".join(lines), self.tables) if case else self.tables
        setup = [f"{sql};" for sql in setup_script(tables, self.distributed, self.backwards)]
        lines = setup[: setup.index(lines[0]) if lines[0] in setup else None] + lines
        lines[:0] = [f"{sql};" for sql in library_script(self.distributed, " ".join(lines))]
        lines.append(f"-- ^ {' '.join(found.difference.detail.split())}")
        # In one write, which the reports of other jobs cannot split.
        print("\n".join([f"-- {where}: {found.difference.kind}", *lines, "\n"]), end="", flush=True)

    def is_worth_a_report(self, found: Found) -> bool:
        """Count the difference."""
        self.name_crash(found)
        kind = found.difference.kind
        self.differences[kind] += 1
        return self.differences[kind] <= REPORTS.get(kind.split()[0], REPORTS["error"])

    def try_case(self, seed: int, number: int) -> None:
        choices = Choices(random.Random(f"{seed} {number}"))
        case = make_case(choices, self.tables, True)
        self.counts["cases"] += 1
        try:
            results = self.run_case(case)
        except NoAnswer:
            self.counts["without an answer from PostgreSQL"] += 1
            self.recover(case)
        except Found as found:
            wanted = self.is_worth_a_report(found)
            shown = case, found
            try:
                self.recover(case)
                if wanted:
                    shown = self.shrink(choices.made, case, found)
            finally:
                if wanted:
                    self.report(f"seed {seed}, case {number}", shown[1], shown[0])
        else:
            self.counts["that write"] += bool(case.written)
            self.counts["with rows"] += any(result.rows for result in results)
            for sqlstate in {result.sqlstate for result in results if result.error}:
                self.counts[f"with error {sqlstate}"] += 1

    def try_schema(self, seed: int, cases: int) -> None:
        choices = Choices(random.Random(seed))
        self.tables = make_tables(choices)
        add_rules(choices, self.tables)
        self.backwards = choices.chance(0.5)
        try:
            self.create_schema()
            for number in range(cases):
                self.try_case(seed, number)
            self.drop_schema()
        except Found as found:
            if self.is_worth_a_report(found):
                self.report(f"seed {seed}, outside its cases", found, None)
            self.start_afresh()
