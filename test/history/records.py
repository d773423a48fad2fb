"""What the clients did and were told. Every append adds a value that no other has."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

READ_COMMITTED, REPEATABLE_READ, SERIALIZABLE = LEVELS = (
    "read-committed",
    "repeatable-read",
    "serializable",
)
COMMITTED, ABORTED, UNKNOWN = "committed", "aborted", "unknown"

Values = tuple[int, ...]


class Key(NamedTuple):
    table: str
    number: int

    def __str__(self) -> str:
        return f"{self.table}[{self.number}]"


class Read(NamedTuple):
    """A row that does not exist counts as an empty list."""

    key: Key
    values: Values
    own: Values = ()  # what the reader had appended, and so must find at the end
    locking: bool = False

    @property
    def of_others(self) -> Values:
        return self.values[: max(0, len(self.values) - len(self.own))]

    @property
    def from_snapshot(self) -> bool:
        """Whoever has a row's lock sees its latest version instead."""
        return not self.locking and not self.own


class Append(NamedTuple):
    key: Key
    value: int


@dataclass(eq=False)
class Statement:
    start: float  # before it was sent
    form: str
    reads: list[Read] = field(default_factory=list)
    appends: list[Append] = field(default_factory=list)
    undone: bool = False  # by ROLLBACK TO SAVEPOINT


@dataclass(eq=False)
class Transaction:
    number: int
    session: str
    form: str = ""
    statements: list[Statement] = field(default_factory=list)
    outcome: str = UNKNOWN
    end: float = 0  # after its outcome was told

    def appends(self) -> list[Append]:
        return [append for each in self.statements if not each.undone for append in each.appends]

    def __str__(self) -> str:
        return f"T{self.number}"


@dataclass
class History:
    transactions: list[Transaction]  # those of one session are in its order
    final: dict[Key, Values]  # the lists when all was over


class Anomaly(NamedTuple):
    kind: str
    text: str
