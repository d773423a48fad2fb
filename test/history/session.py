"""A client that records its transactions, and reconnects."""

from __future__ import annotations

import functools
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from faults.bank import NOT_COMMITTED, OUTCOME_UNKNOWN
from harness.libpq import Connection, DatabaseError, Result, Row

from .records import ABORTED, COMMITTED, READ_COMMITTED, UNKNOWN
from .records import Append, Key, Read, Statement, Transaction, Values

AUTOCOMMIT = "autocommit"
DEADLOCK, CONFLICT, DUPLICATE = "40P01", "40001", "23505"


class Failure(Exception):
    def __init__(self, sql: str, result: Result) -> None:
        self.sql = sql
        self.result = result


@functools.lru_cache(maxsize=10000)
def parse_read(key: Key, text: str | None) -> Read:
    """Most reads repeat a recent one, and share its memory."""
    return Read(key, tuple(map(int, text[1:-1].split(","))) if text else ())


def lists_in(rows: list[Row]) -> dict[Key, str | None]:
    lists = {Key(str(table), int(str(k))): text for table, k, text in rows}
    if len(lists) < len(rows):
        raise DatabaseError(f"a key has two rows: {rows[:50]}")
    return lists


class Session:
    def __init__(
        self, name: str, connect: Callable[[], Connection], level: str, faults: bool
    ) -> None:
        self.name = name
        self.connect = connect
        self.level = level
        self.faults = faults
        self.connection: Connection | None = None
        self.current = Transaction(0, name)
        self.errors: Counter[str] = Counter()
        self.unforeseen: list[str] = []
        self.may_commit = False
        self.unsent: list[str] = []

    def open(self) -> None:
        self.connection = self.connect()
        try:
            level = self.level.replace("-", " ")
            self.connection.rows(f"SET default_transaction_isolation = '{level}'")
        except DatabaseError:
            self.close()
            raise

    def close(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = None

    @contextmanager
    def transaction(self, number: int, form: str) -> Iterator[None]:
        """The form is AUTOCOMMIT or a BEGIN. An error ends the transaction, and is counted."""
        self.current = Transaction(number, self.name, form)
        self.may_commit = form == AUTOCOMMIT
        # BEGIN can fail too, which a context manager cannot report before its body.
        self.unsent = [] if form == AUTOCOMMIT else [form]
        try:
            yield
            if form != AUTOCOMMIT:
                self.may_commit = True
                self.execute("COMMIT")
            self.current.outcome = COMMITTED
        except Failure as failure:
            self.fail(failure.sql, failure.result)
        self.current.end = time.monotonic()

    def execute(self, sql: str) -> list[Row]:
        assert self.connection
        if self.unsent:
            self.execute(self.unsent.pop())
        result = self.connection.execute(sql)
        if result.error:
            raise Failure(sql, result)
        return result.rows

    def fail(self, sql: str, result: Result) -> None:
        assert self.connection
        self.errors[result.sqlstate] += 1
        if not self.is_foreseen(sql, result):
            self.unforeseen.append(
                f"{self.current} ({self.name}, {self.current.form}) got {result.sqlstate}: "
                f"{result.error}\nin: {sql}"
            )
        if self.connection.execute("" if self.may_commit else "ROLLBACK").error:
            self.close()
        certain = self.connection and result.sqlstate not in OUTCOME_UNKNOWN
        self.current.outcome = ABORTED if certain or not self.may_commit else UNKNOWN

    def is_foreseen(self, sql: str, result: Result) -> bool:
        form = self.current.form
        if result.sqlstate == DUPLICATE:
            return sql.startswith("INSERT") and "ON CONFLICT" not in sql
        if "DEFERRABLE" in form and "dependencies" in result.error:
            return False
        if self.faults and result.sqlstate in NOT_COMMITTED | OUTCOME_UNKNOWN:
            return True
        if result.sqlstate == CONFLICT:
            return self.level != READ_COMMITTED and "DEFERRABLE" not in form
        return result.sqlstate == DEADLOCK and "READ ONLY" not in form

    def begin_statement(self, form: str, appends: Sequence[Append] = ()) -> Statement:
        statement = Statement(time.monotonic(), form, appends=list(appends))
        self.current.statements.append(statement)
        return statement

    def own_appends(self) -> dict[Key, Values]:
        own: dict[Key, Values] = {}
        for key, value in self.current.appends():
            own[key] = (*own.get(key, ()), value)
        return own

    def run(self, form: str, sql: str, keys: list[Key], appends: Sequence[Append] = ()) -> bool:
        """Run and record a statement on these keys, and tell whether it found any row."""
        statement = self.begin_statement(form, appends)
        rows = self.execute(sql)
        if not rows and form == "update":
            statement.appends.clear()
        record(statement, keys, rows, self.own_appends(), locking=form == "lock")
        return bool(rows)


def record(
    statement: Statement,
    keys: list[Key],
    rows: list[Row],
    own: dict[Key, Values],
    locking: bool = False,
) -> None:
    lists = lists_in(rows)
    if not lists.keys() <= set(keys):
        raise DatabaseError(f"a statement on {', '.join(map(str, keys))} returned {rows}")
    for key in keys:
        read = parse_read(key, lists.get(key))
        if key in own or (locking and read.values):
            read = Read(key, read.values, own.get(key, ()), locking)
        statement.reads.append(read)
