"""A case: a few statements for one session, with the planner settings to try them under."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from .choices import Choices
from .queries import Query
from .schema import VALUES, Table, quote
from .writes import Writes

NODES = ["node1", "node2", "node3"]
SETTINGS = [
    *(
        f"enable_{method} = off"
        for method in "hashjoin mergejoin nestloop seqscan indexscan bitmapscan hashagg sort "
        "material memoize incremental_sort".split()
    ),
    "join_collapse_limit = 1",
    "from_collapse_limit = 1",
    "work_mem = 64",
]


@dataclass
class Case:
    node: str
    settings: list[str]
    statements: list[Query]
    writes: bool

    def size(self) -> int:
        return sum(map(len, self.settings)) + sum(len(query.sql) for query in self.statements)

    def parts(self, failing: str) -> list[Case]:
        """The statement that fails, alone and with what precedes it, in a block that rolls back."""
        body = [query for query in self.statements if query.sql not in ("BEGIN", "COMMIT")]
        end = next((i + 1 for i, query in enumerate(body) if query.sql == failing), 0)
        if len(body) < 3 or not end:
            return []
        return [
            Case(self.node, self.settings, [command("BEGIN"), *part, command("ROLLBACK")], True)
            for part in (body[end - 1 : end], body[:end])
        ]

    def tables(self, tables: list[Table]) -> list[Table]:
        """The tables that it names, with their ancestors."""
        needed = set(re.findall(r"\bt\d\b", " ".join(query.sql for query in self.statements)))
        for table in reversed(tables):
            if table.name in needed and table.parent:
                needed.add(table.parent.name)
        return [table for table in tables if table.name in needed]


def command(sql: str) -> Query:
    return Query(sql, [])


def maybe_prepared(generator: Writes, make: Callable[[], Query]) -> list[Query]:
    """The statement itself, or its generic plan run with two sets of arguments."""
    choices = generator.choices
    if not choices.chance(0.2):
        return [make()]
    parameters: list[tuple[str, str]] = []
    generator.parameters = parameters
    query = make()
    generator.parameters = None

    name = generator.alias("p")
    types = f" ({', '.join(type for _, type in parameters)})" if parameters else ""
    statements = [
        command("SET plan_cache_mode = force_generic_plan"),
        command(f"PREPARE {name}{types} AS {query.sql}"),
    ]
    for _ in range(1 + choices.chance(0.8)):
        values = (
            None if choices.chance(0.05) else choices.pick(VALUES[kind]) for kind, _ in parameters
        )
        arguments = f" ({', '.join(map(quote, values))})" if parameters else ""
        statements.append(Query(f"EXECUTE {name}{arguments}", query.outputs, query.order))
    return statements


def cursor(generator: Writes) -> list[Query]:
    query = generator.query([], 1, sortable=False)
    order = list(range(len(query.outputs)))
    keys = ", ".join(str(position + 1) for position in order)
    scroll = generator.choices.chance(0.5)
    moves = ["2", "3", "ALL", *(["BACKWARD 2", "ABSOLUTE 2", "LAST"] if scroll else [])]
    statements = [
        command(f"DECLARE c {'' if scroll else 'NO '}SCROLL CURSOR FOR {query.sql} ORDER BY {keys}")
    ]
    for move in generator.choices.some(moves, 3):
        if generator.choices.chance(0.2):
            statements.append(generator.write())
        statements.append(Query(f"FETCH {move} FROM c", query.outputs, order))
    return statements


def transaction_body(generator: Writes) -> list[Query]:
    choices = generator.choices
    statements = []
    for _ in range(choices.between(1, 3)):
        write = maybe_prepared(generator, generator.write)
        if choices.chance(0.5):
            end = "RELEASE s" if choices.chance(0.4) else "ROLLBACK TO s"
            write = [command("SAVEPOINT s"), *write, command(end)]
        statements += write
        if choices.chance(0.5):
            statements.append(generator.statement())
    return statements


def make_case(choices: Choices, tables: list[Table], lasting: bool) -> Case:
    """Unless it may be lasting, a case shows the tables that it wrote and rolls back."""
    node = choices.pick(NODES)
    settings = choices.some(SETTINGS, 3) if choices.chance(0.5) else []
    if choices.chance(0.4):
        settings.append("colocate.shuffle = always")
    # A local table exists only where it was created.
    generator = Writes(choices, [table for table in tables if table.zone or node == NODES[0]])
    form = choices.weighted((65, "read"), (22, "write"), (7, "block"), (3, "cursor"), (3, "lock"))
    if form in ("read", "lock"):
        make = generator.statement if form == "read" else generator.locking_statement
        return Case(node, settings, maybe_prepared(generator, make), False)

    if form == "write":
        body = maybe_prepared(generator, generator.write)
    else:
        body = cursor(generator) if form == "cursor" else transaction_body(generator)
    case = Case(node, settings, body, True)
    if choices.chance(0.25) or not lasting:
        shown = [command(f"TABLE {table.name}") for table in case.tables(tables)]
        case.statements = [command("BEGIN"), *body, *shown, command("ROLLBACK")]
    elif form != "write":
        case.statements = [command("BEGIN"), *body, command("COMMIT")]
    return case
