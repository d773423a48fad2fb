"""Small histories with known verdicts, which test the checker itself.

A transaction is its session, then its statements between semicolons. "x+1" appends 1 to x, "x=12"
reads [1, 2] there, and "x!12" does that under the row's lock. A statement that starts with "undone"
is rolled back to a savepoint. The last one may be "aborted" or "unknown". All transactions overlap
in time, but that those after "then" begin when the earlier ones have ended.
"""

from __future__ import annotations

from collections.abc import Iterator

from .checker import anomalies
from .records import ABORTED, COMMITTED, LEVELS, UNKNOWN
from .records import Append, History, Key, Read, Statement, Transaction

# The transactions, the final lists, and the verdict at each level or at all three.
EXAMPLES: dict[str, tuple[list[str], str, str]] = {
    "serial": (["a: x+1; x=1 y=", "then", "b: x=1; y+2", "a: x=1 y=2"], "x=1 y=2", ""),
    "dirty write": (["a: x+1; y+2", "b: x+3; y+4"], "x=13 y=42", "G0"),
    "aborted read": (["a: x+1; aborted", "b: x=1"], "", "G1a"),
    "aborted write stays": (["a: x+1; aborted"], "x=1", "G1a"),
    "read of a savepoint": (["a: undone x+1; y+2", "b: x=1"], "y=2", "G1a"),
    "savepoint": (["a: undone x+1; x=; x+2", "b: x=2"], "x=2", ""),
    "intermediate read": (["a: x+1; x+2", "b: x=1"], "x=12", "G1b"),
    "circular reads": (["a: x+1; y=2", "b: y+2; x=1"], "x=1 y=2", "G1c"),
    "lost write": (["a: x+1", "b: x+2"], "x=2", "lost write"),
    "doubled write": (["a: x+1"], "x=11", "doubled write"),
    "reordered writes": (["a: x+1; x+2"], "x=21", "reordered writes"),
    "garbage": (["a: x=7"], "", "garbage"),
    "two primaries": (["a: x+1", "b: x+2", "c: x=2"], "x=12", "diverging lists"),
    "own write missed": (["a: x+1; x="], "x=1", "own writes"),
    "own write foreseen": (["a: x=1; x+1"], "x=1", "own writes"),
    "unknown, and failed": (["a: x+1; unknown", "then", "b: x="], "", ""),
    "unknown, and late": (["a: x+1; unknown", "then", "a: x=", "b: x=1"], "x=1", ""),
    "unknown, and half done": (["a: x+1; y+2; unknown"], "x=1", "lost write"),
    "unknown, seen and gone": (["a: x+1; unknown", "b: x=1"], "", "G1a"),
    "torn read": (["a: x+1; y+2", "b: x=1 y="], "x=1 y=2", "G-single"),
    "torn read that fails": (["a: x+1; y+2", "b: x=1 y=; aborted"], "x=1 y=2", "G-single"),
    "read skew": (["a: x+1; y+2", "b: x=; y=2"], "x=1 y=2", "/G-single/G-single"),
    "going back": (["a: x+1; y+2", "b: x=1; y="], "x=1 y=2", "G-single"),
    "lost update": (["a: x=; x+1", "b: x=; x+2"], "x=12", "/G-single/G-single"),
    "lock gets ahead": (["a: x+1; y+2", "b: x!1 y="], "x=1 y=2", "/G-single/G-single"),
    "going back after a lock": (["a: x+1; y+2", "b: x!1; y="], "x=1 y=2", "G-single"),
    "long fork": (["a: x+1", "b: y+2", "c: x=1 y=", "d: x= y=2"], "x=1 y=2", "G-nonadjacent"),
    "session's order": (["a: x+1", "a: y+2", "b: x= y=2"], "x=1 y=2", "G-single by session"),
    "stale read": (["a: x+1", "then", "b: y=", "then", "c: x="], "x=1", "G-single by real time"),
    "write skew": (["a: y=; x+1", "b: x=; y+2"], "x=1 y=2", "//G2"),
    "write skew that fails": (["a: y=; x+1", "b: x=; y+2; aborted"], "x=1", ""),
    "read-only anomaly": (["a: x= y=; x+1", "b: y+2", "c: x= y=2"], "x=1 y=2", "//G2"),
}


def parse_statement(text: str, transaction: Transaction, start: float) -> Statement:
    statement = Statement(start, "", undone=text.startswith("undone"))
    for word in text.removeprefix("undone").split():
        key, sign, values = Key(word[0], 0), word[1], tuple(map(int, word[2:]))
        if sign == "+":
            statement.appends.append(Append(key, values[0]))
        else:
            own = tuple(each.value for each in transaction.appends() if each.key == key)
            statement.reads.append(Read(key, values, own, locking=sign == "!"))
    return statement


def parse(lines: list[str], final: str) -> History:
    transactions, now = [], 0
    for number, line in enumerate(lines):
        if line == "then":
            now += 2
            continue
        session, _, rest = line.partition(": ")
        transaction = Transaction(number, session, outcome=COMMITTED, end=now + 1)
        for text in rest.split("; "):
            if text in (ABORTED, UNKNOWN):
                transaction.outcome = text
            else:
                transaction.statements.append(parse_statement(text, transaction, now))
        transactions.append(transaction)
    lists = parse_statement(final, Transaction(0, ""), 0).reads
    return History(transactions, {read.key: read.values for read in lists})


def wrong_verdicts() -> Iterator[str]:
    for name, (lines, final, verdict) in EXAMPLES.items():
        verdicts = verdict.split("/") if "/" in verdict else [verdict] * len(LEVELS)
        for level, expected in zip(LEVELS, verdicts):
            found = ", ".join(each.kind for each in anomalies(parse(lines, final), level))
            if found != expected:
                yield f'"{name}" at {level} is judged as "{found}", and not as "{expected}"'
