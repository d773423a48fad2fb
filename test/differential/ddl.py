"""Random DDL on something that a statement uses, to run between two of its executions."""

from __future__ import annotations

from .choices import Choices
from .library import JSON_CAST, PURE, SETTING, SHIFTED, of_int, words
from .schema import TYPES, VALUES, Table, quote


def library_changes(choices: Choices, used: set[str]) -> list[str]:
    changes = []
    for name in sorted(used & set(PURE)):
        _, sql = of_int(name, "STABLE", choices.pick(["sql", "plpgsql"]), SHIFTED)
        changes.append(sql.replace("CREATE", "CREATE OR REPLACE"))
    if "shift_pl" in used:
        changes.append("ALTER FUNCTION shift_pl SET app.n = 4")
    if used & {"any_number", "any_number_row"}:
        changes.append(f"ALTER DOMAIN any_number ADD CHECK (VALUE <> {SETTING})")
    if "side" in used:
        changes.append(JSON_CAST.format("side"))
    return changes


def table_change(choices: Choices, table: Table) -> str:
    column = choices.pick(table.columns)
    alter = f"ALTER TABLE {table.name}"
    value = quote(choices.pick(VALUES[column.kind]))
    changes = [
        f"CREATE INDEX ON {table.name} ({column.name})",
        f"{alter} ADD added {column.type} DEFAULT {value}",
        f"{alter} ALTER {column.name} SET DEFAULT {value}",
        f"TRUNCATE {table.name} CASCADE",
        f"DROP TABLE {table.name} CASCADE",
    ]
    # A trigger that misses its column would fail before or after another row's error.
    if f"on_{table.name}" not in table.functions:
        changes.append(f"{alter} RENAME {column.name} TO renamed")
        if column not in table.unique and (column not in table.key or not table.names_key):
            changes.append(f"{alter} DROP {column.name}")
            changes.append(f"{alter} ALTER {column.name} TYPE {TYPES[column.kind][0]}")
    return choices.pick(changes)


def make_ddl(choices: Choices, sql: str, tables: list[Table]) -> str:
    used = words(sql)
    changes = library_changes(choices, used)
    if changes and not choices.chance(0.2):
        return choices.pick(changes)
    return table_change(choices, choices.pick([t for t in tables if t.name in used] or tables))
