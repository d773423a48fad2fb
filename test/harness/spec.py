"""Reads isolation specs: PostgreSQL's format, in which a session may also name its node."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

TOKEN = re.compile(r'\s+|#[^\n]*|(\{.*?\}(?=[ \t]*(?:#[^\n]*)?$)|"[^"]*"|\w+|\(\*\))', re.S | re.M)


class SpecError(Exception):
    """The spec cannot be read or run."""


@dataclass
class SessionSpec:
    name: str
    node: str = "node1"
    setup: str = ""
    teardown: str = ""


@dataclass(frozen=True)
class Step:
    name: str
    session: str
    sql: str


@dataclass
class Spec:
    setups: list[str] = field(default_factory=list)
    teardown: str = ""
    sessions: list[SessionSpec] = field(default_factory=list)
    steps: dict[str, Step] = field(default_factory=dict)
    # Each step with whether it is marked (*).
    permutations: list[list[tuple[Step, bool]]] = field(default_factory=list)


def tokenize(source: str) -> list[str]:
    tokens = []
    position = 0
    while position < len(source):
        match = TOKEN.match(source, position)
        if not match:
            raise SpecError(f"syntax error in line {source.count(chr(10), 0, position) + 1}")
        if match[1]:
            tokens.append(match[1].strip('"'))
        position = match.end()
    return tokens


def parse(source: str) -> Spec:
    spec = Spec()
    tokens = tokenize(source)[::-1]

    def word() -> str:
        if not tokens:
            raise SpecError("the spec ends too early")
        return tokens.pop()

    def block() -> str:
        token = word()
        if not token.startswith("{"):
            raise SpecError(f'expected a block in braces, found "{token}"')
        return token[1:-1].strip(" \t")

    while tokens:
        token = word()
        if token == "permutation":
            spec.permutations.append([])
        elif spec.permutations and token in spec.steps:
            marked = tokens[-1:] == ["(*)"] and bool(word())
            spec.permutations[-1].append((spec.steps[token], marked))
        elif token == "session":
            spec.sessions.append(SessionSpec(word()))
        elif token == "on" and spec.sessions:
            spec.sessions[-1].node = word()
        elif token in ("setup", "teardown") and spec.sessions:
            setattr(spec.sessions[-1], token, block())
        elif token == "setup":
            spec.setups.append(block())
        elif token == "teardown":
            spec.teardown = block()
        elif token == "step" and spec.sessions:
            name = word()
            if name in spec.steps:
                raise SpecError(f'step "{name}" is defined twice')
            spec.steps[name] = Step(name, spec.sessions[-1].name, block())
        else:
            raise SpecError(f'unexpected "{token}"')
    if not spec.permutations:
        raise SpecError("the spec has no permutation")
    return spec
