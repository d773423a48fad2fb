"""Connections through the installation's own libpq, so that the tests need no driver."""

from __future__ import annotations

import ctypes
import ctypes.util
import functools
import select
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_uint, c_void_p
from dataclasses import dataclass, field
from pathlib import Path

Row = tuple["str | None", ...]

CONNECTION_OK = 0
TUPLES_OK = 2
FATAL_ERROR = 7
CONNECTION_FAILURE = "08006"
NoticeProcessor = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)

PROTOTYPES: dict[str, tuple[type | None, list[type]]] = {
    "PQconnectdb": (c_void_p, [c_char_p]),
    "PQfinish": (None, [c_void_p]),
    "PQstatus": (c_int, [c_void_p]),
    "PQerrorMessage": (c_char_p, [c_void_p]),
    "PQbackendPID": (c_int, [c_void_p]),
    "PQsocket": (c_int, [c_void_p]),
    "PQsetNoticeProcessor": (c_void_p, [c_void_p, NoticeProcessor, c_void_p]),
    "PQsendQuery": (c_int, [c_void_p, c_char_p]),
    "PQconsumeInput": (c_int, [c_void_p]),
    "PQisBusy": (c_int, [c_void_p]),
    "PQgetResult": (c_void_p, [c_void_p]),
    "PQresultStatus": (c_int, [c_void_p]),
    "PQresultErrorField": (c_char_p, [c_void_p, c_int]),
    "PQresultErrorMessage": (c_char_p, [c_void_p]),
    "PQcmdStatus": (c_char_p, [c_void_p]),
    "PQntuples": (c_int, [c_void_p]),
    "PQnfields": (c_int, [c_void_p]),
    "PQfname": (c_char_p, [c_void_p, c_int]),
    "PQftype": (c_uint, [c_void_p, c_int]),
    "PQgetisnull": (c_int, [c_void_p, c_int, c_int]),
    "PQgetvalue": (c_char_p, [c_void_p, c_int, c_int]),
    "PQclear": (None, [c_void_p]),
}


@functools.cache
def load(libdir: Path) -> ctypes.CDLL:
    own = libdir / "libpq.so.5"
    library = ctypes.CDLL(str(own) if own.exists() else ctypes.util.find_library("pq"))
    for name, (returns, takes) in PROTOTYPES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = returns, takes
    return library


def text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")


class DatabaseError(Exception):
    """A connection or a statement that had to succeed failed."""


@dataclass
class Result:
    tag: str = ""
    columns: list[str] | None = None
    types: list[int] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    sqlstate: str = ""
    error: str = ""
    position: int = 0


class Connection:
    def __init__(self, libdir: Path, conninfo: str) -> None:
        self.pq = load(libdir)
        self.handle = self.pq.PQconnectdb(conninfo.encode())
        if not self.is_open():
            message = text(self.pq.PQerrorMessage(self.handle))
            self.close()
            raise DatabaseError(message.strip())
        self.pid: int = self.pq.PQbackendPID(self.handle)
        self.results: list[Result] = []
        self.on_notice: Callable[[str], None] = lambda message: None
        self.processor = NoticeProcessor(lambda _, message: self.on_notice(text(message)))
        self.pq.PQsetNoticeProcessor(self.handle, self.processor, None)

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.pq.PQfinish(self.handle)
        self.handle = None

    def is_open(self) -> bool:
        return bool(self.pq.PQstatus(self.handle) == CONNECTION_OK)

    def send(self, sql: str) -> None:
        self.results = []
        if not self.pq.PQsendQuery(self.handle, sql.encode()):
            self.results.append(Result(sqlstate=CONNECTION_FAILURE, error="connection is lost"))

    def wait(self, seconds: float) -> bool:
        """Gather results until all are in (true), or nothing has come for this long."""
        while True:
            while self.is_open() and self.pq.PQisBusy(self.handle):
                if not select.select([self.pq.PQsocket(self.handle)], [], [], seconds)[0]:
                    return False
                self.pq.PQconsumeInput(self.handle)
            raw = self.pq.PQgetResult(self.handle)
            if not raw:
                return True
            self.results.append(self.convert(raw))
            self.pq.PQclear(raw)

    def execute(self, sql: str, seconds: float = 180) -> Result:
        """The first error among the statements, or else the last one's result."""
        self.send(sql)
        return self.result(sql, seconds)

    def result(self, sql: str, seconds: float = 180) -> Result:
        """As execute(), for statements that have been sent."""
        if not self.wait(seconds):
            raise DatabaseError(f"no answer in {seconds} s to: {sql}")
        return next((result for result in self.results if result.error), self.results[-1])

    def rows(self, sql: str) -> list[Row]:
        result = self.execute(sql)
        if result.error:
            raise DatabaseError(f"{result.error}\nin: {sql}")
        return result.rows

    def convert(self, raw: int) -> Result:
        pq = self.pq
        status = pq.PQresultStatus(raw)
        if status == FATAL_ERROR:
            message = pq.PQresultErrorField(raw, ord("M")) or pq.PQresultErrorMessage(raw)
            sqlstate = text(pq.PQresultErrorField(raw, ord("C"))) or CONNECTION_FAILURE
            position = int(pq.PQresultErrorField(raw, ord("P")) or 0)
            error = text(message).strip() or sqlstate
            return Result(sqlstate=sqlstate, error=error, position=position)
        result = Result(tag=text(pq.PQcmdStatus(raw)))
        if status == TUPLES_OK:
            fields = range(pq.PQnfields(raw))
            result.columns = [text(pq.PQfname(raw, i)) for i in fields]
            result.types = [pq.PQftype(raw, i) for i in fields]
            result.rows = [
                tuple(
                    None if pq.PQgetisnull(raw, row, i) else text(pq.PQgetvalue(raw, row, i))
                    for i in fields
                )
                for row in range(pq.PQntuples(raw))
            ]
        return result
