"""A case: a few statements for one session, with the planner settings to try them under."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from .choices import Choices
from .ddl import make_ddl
from .library import STABLE_READERS, WRITERS, words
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
# Unlike those, these change answers.
SESSION_SETTINGS = [
    "DateStyle = 'SQL, DMY'",
    "DateStyle = German",
    "TimeZone = 'Asia/Tokyo'",
    "TimeZone = -3",
]


@dataclass
class Case:
    node: str
    settings: list[str]
    statements: list[Query]
    # The tables that it may change, to be compared after it.
    written: list[Table]
    # Whether it may commit a change.
    lasting: bool

    def size(self) -> int:
        return sum(map(len, self.settings)) + sum(len(query.sql) for query in self.statements)

    def shorter(self, failing: int) -> Iterator[Case]:
        """A case that is not lasting, without its settings or a statement before this one."""
        if self.settings:
            yield replace(self, settings=[])
        for position, query in reversed(list(enumerate(self.statements[:failing]))):
            if not query.sql.startswith("BEGIN"):
                rest = self.statements[:position] + self.statements[position + 1 :]
                yield replace(self, statements=rest)


def tables_needed(sql: str, tables: list[Table]) -> list[Table]:
    """The tables that it names, those that refer to them, and the ancestors of both."""
    named = set(re.findall(r"(?:\b|_)(t\d)\b", sql))
    needed = {table.name for table in with_referring(named, tables)}
    for table in reversed(tables):
        if table.name in needed:
            needed |= {other.name for other in (table.parent, table.referenced) if other}
    return [table for table in tables if table.name in needed]


def with_referring(names: set[str], tables: list[Table]) -> list[Table]:
    found: list[Table] = []
    for table in tables:
        if table.name in names or any(t is table.referenced or t is table.parent for t in found):
            found.append(table)
    return found


def command(sql: str) -> Query:
    return Query(sql, [])


def setting_change(choices: Choices, in_block: bool) -> Query:
    value = choices.pick([2, 1, 3, 4])
    forms = [f"SET app.n = {value}"] * 3 + [f"SELECT set_config('app.n', '{value}', false)"]
    if in_block:
        forms += [f"SET LOCAL app.n = {value}"] * 2 + ["RESET app.n"]
        forms += [f"SELECT set_config('app.n', '{value}', true)"]
        forms += [f"SET LOCAL {choices.pick(SESSION_SETTINGS)}"]
    return command(choices.pick(forms))


def prepared(generator: Writes, make: Callable[[], Query], runs: int) -> list[list[Query]]:
    """The runs of a statement's generic plan, with other arguments each.  The first prepares it."""
    choices = generator.choices
    parameters: list[tuple[str, str]] = []
    generator.parameters = parameters
    query = make()
    generator.parameters = None

    name = generator.alias("p")
    statements = []
    for _ in range(runs):
        values = (
            None if choices.chance(0.05) else choices.pick(VALUES[kind]) for kind, _ in parameters
        )
        arguments = f" ({', '.join(map(quote, values))})" if parameters else ""
        statements.append([Query(f"EXECUTE {name}{arguments}", query.outputs, query.order)])
    types = f" ({', '.join(type for _, type in parameters)})" if parameters else ""
    statements[0][:0] = [
        command("SET plan_cache_mode = force_generic_plan"),
        command(f"PREPARE {name}{types} AS {query.sql}"),
    ]
    return statements


def maybe_prepared(generator: Writes, make: Callable[[], Query]) -> list[Query]:
    choices = generator.choices
    if not choices.chance(0.2):
        return [make()]
    statements, *later = prepared(generator, make, 1 + choices.chance(0.8))
    for run in later:
        if generator.user_code and choices.chance(0.5):
            statements.append(setting_change(choices, False))
        statements += run
    return statements


def across_ddl(generator: Writes) -> list[Query]:
    """A prepared statement before some DDL, after it, and after that is rolled back."""
    choices = generator.choices
    make = choices.pick([generator.statement, generator.exact_statement, generator.write])
    before, after, undone = prepared(generator, make, 3)
    ddl = command(make_ddl(choices, before[1].sql, generator.tables))
    shown = [command(f"TABLE {name}") for name in sorted(generator.written)]
    return [*before, command("SAVEPOINT s"), ddl, *after, *shown, command("ROLLBACK TO s"), *undone]


def across_settings(generator: Writes) -> list[Query]:
    """One statement again and again, while settings change and savepoints come and go."""
    choices = generator.choices
    make = choices.pick([generator.statement, generator.exact_statement, generator.write])
    count = choices.between(2, 3)
    runs = prepared(generator, make, count) if choices.chance(0.4) else [[make()]] * count
    statements = []
    savepoints = 0
    for run in runs:
        for _ in range(choices.between(1, 3)):
            step = choices.weighted(
                (3, "SET"),
                (2, "SAVEPOINT"),
                (4 * savepoints, "ROLLBACK TO"),
                (savepoints, "RELEASE"),
            )
            if step != "SET":
                statements.append(command(f"{step} s"))
            if step in ("SET", "SAVEPOINT"):
                statements.append(setting_change(choices, True))
            savepoints += (step == "SAVEPOINT") - (step == "RELEASE")
        statements += run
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


def writing_cursor(generator: Writes) -> list[Query]:
    """Writes to a cursor's rows.  It sorts by all columns, so rows that tie are alike."""
    choices = generator.choices
    table = choices.pick(generator.tables)
    scan = generator.scan(table)
    where = f" WHERE {generator.condition(scan.columns, 0)}" if choices.chance(0.3) else ""
    keys = ", ".join(generator.sort_key(value.sql) for value in scan.columns)
    strength = choices.pick(["UPDATE", "UPDATE", "NO KEY UPDATE", "SHARE"])
    query = f"SELECT * FROM {scan.sql}{where} ORDER BY {keys} FOR {strength}"
    statements = [command(f"DECLARE c CURSOR FOR {query}")]
    for _ in range(choices.between(1, 2)):
        statements.append(command(f"FETCH {choices.between(1, 2)} FROM c"))
        for _ in range(choices.between(1, 3)):
            searched = choices.chance(0.2)
            write = generator.update(table, False) if searched else generator.positioned(table)
            statements += maybe_in_savepoint(choices, [write], 0.2)
    return statements


def maybe_in_savepoint(choices: Choices, statements: list[Query], chance: float) -> list[Query]:
    if not choices.chance(chance):
        return statements
    end = "RELEASE s" if choices.chance(0.4) else "ROLLBACK TO s"
    return [command("SAVEPOINT s"), *statements, command(end)]


def transaction_body(generator: Writes) -> list[Query]:
    choices = generator.choices
    statements = []
    for _ in range(choices.between(1, 3)):
        statements += maybe_in_savepoint(choices, maybe_prepared(generator, generator.write), 0.5)
        if choices.chance(0.5):
            statements.append(generator.statement())
    return statements


# By weight: how to make the statements, and whether they need a transaction block.
FORMS: list[tuple[int, tuple[Callable[[Writes], list[Query]], bool]]] = [
    (55, (lambda generator: maybe_prepared(generator, generator.statement), False)),
    (3, (lambda generator: maybe_prepared(generator, generator.locking_statement), False)),
    (7, (lambda generator: maybe_prepared(generator, generator.exact_statement), False)),
    (21, (lambda generator: maybe_prepared(generator, generator.write), False)),
    (5, (transaction_body, True)),
    (2, (cursor, True)),
    (3, (writing_cursor, True)),
    (2, (across_settings, True)),
    (2, (across_ddl, True)),
]


def make_case(choices: Choices, tables: list[Table], lasting: bool) -> Case:
    """Unless it may be lasting, a case shows the tables that it wrote and rolls back."""
    node = choices.pick(NODES)
    settings = choices.some(SETTINGS, 3) if choices.chance(0.5) else []
    if choices.chance(0.4):
        settings.append("colocate.shuffle = always")
    # A local table exists only where it was created.
    tables = [table for table in tables if table.zone or node == NODES[0]]
    generator = Writes(choices, tables)
    make, needs_block = choices.weighted(*FORMS)
    generator.user_code = choices.chance(0.25) or make in (across_settings, across_ddl)
    session = [setting_change(choices, False)]
    if generator.user_code and choices.chance(0.3):
        session.append(command(f"SET {choices.pick(SESSION_SETTINGS)}"))
    body = make(generator)
    session += [command("SET max_parallel_workers_per_gather = 0")] * generator.serial

    written = with_referring(generator.written, tables)
    code = [query.sql for query in body] + [sql for t in written for sql in t.functions.values()]
    used = words(" ".join(code))
    notes = bool(used & {"journal", *WRITERS})
    if not (generator.user_code or used & {"current_setting", "other_number", *STABLE_READERS}):
        del session[0]
    if not (needs_block or written or notes):
        return Case(node, settings, session + body, [], False)

    begin = command("BEGIN ISOLATION LEVEL REPEATABLE READ" if choices.chance(0.15) else "BEGIN")
    if choices.chance(0.25) or not lasting:
        end = ["SET CONSTRAINTS ALL IMMEDIATE"] * any(table.rules for table in written)
        end += [f"TABLE {table.name}" for table in written] + ["TABLE journal"] * notes
        body = [begin, *body, *map(command, end), command("ROLLBACK")]
        return Case(node, settings, session + body, written, False)
    if needs_block:
        body = [begin, *body, command("COMMIT")]
    body += [command("DELETE FROM journal RETURNING *")] * notes
    return Case(node, settings, session + body, written, True)
