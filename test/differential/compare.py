"""Decides whether two answers to a statement are the same."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

from harness.libpq import Result, Row

NUMERIC = 1700
FIRST_USER_OID = 16384
# Which of these a statement meets first depends on the order of its rows.
ROW_ERRORS = {"21000", "23502", "23505"}


@dataclass
class Difference:
    # The same for differences that are likely to have one cause.
    kind: str
    detail: str


def canonical_rows(result: Result) -> list[Row]:
    """Either of 1.0 and 1.00 may stand for a group, so trailing zeros do not count."""
    return [
        tuple(
            value.rstrip("0").rstrip(".") if value and type == NUMERIC and "." in value else value
            for value, type in zip(row, result.types)
        )
        for row in result.rows
    ]


def show(rows: list[Row]) -> str:
    shown = ("(" + ", ".join("NULL" if v is None else v for v in row) + ")" for row in rows[:8])
    return " ".join(shown) + (f" ... {len(rows)} in all" if len(rows) > 8 else "") or "none"


def outcome(result: Result) -> str:
    return f"{result.sqlstate} {result.error}" if result.error else result.tag


def error_kind(result: Result) -> str:
    return f"{result.sqlstate} " + re.sub(r'"[^"]*"|\d+', "_", result.error.partition("\n")[0])


def compare(actual: Result, expected: Result, order: list[int]) -> Difference | None:
    if actual == expected:
        return None
    outcomes = f"got {outcome(actual)}; expected {outcome(expected)}"
    if actual.error or expected.error:
        states = {actual.sqlstate, expected.sqlstate}
        if len(states) == 1 or states <= ROW_ERRORS:
            return None
        kind = error_kind(actual) if actual.error else f"no error {expected.sqlstate}"
        return Difference(kind, outcomes)

    types = [[min(type, FIRST_USER_OID) for type in each.types] for each in (actual, expected)]
    if (actual.columns, types[0]) != (expected.columns, types[1]):
        detail = f"got {actual.columns} {types[0]}; expected {expected.columns} {types[1]}"
        return Difference("wrong columns", detail)

    ours, theirs = canonical_rows(actual), canonical_rows(expected)
    extra, missing = Counter(ours) - Counter(theirs), Counter(theirs) - Counter(ours)
    if extra or missing:
        detail = f"extra: {show(list(extra.elements()))}; missing: {show(list(missing.elements()))}"
        return Difference("wrong rows", detail)
    if any(a[i] != b[i] for a, b in zip(ours, theirs) for i in order):
        return Difference("wrong order", f"got {show(ours)}; expected {show(theirs)}")
    return Difference("wrong tag", outcomes) if actual.tag != expected.tag else None
