"""Random foreign keys and triggers.

A table has at most one of each, so that no outcome depends on which row's trigger fires first.
They are made after the rows are loaded, which leaves orphans under the foreign keys.
"""

from __future__ import annotations

from .choices import Choices
from .library import SETTING
from .schema import Column, Table, names

DEFERRED = "DEFERRABLE INITIALLY DEFERRED"
EVENTS = ["INSERT", "UPDATE", "DELETE"]


def referring_columns(choices: Choices, table: Table, parent: Table) -> list[Column]:
    """Columns that can refer to the parent's unique ones, mostly colocated with them, or none."""
    columns: list[Column] = []
    for wanted in parent.unique:
        alike = [c for c in table.columns if c.kind == wanted.kind and c not in columns]
        if not alike:
            return []
        placed = [column for column in alike if column.role == wanted.role]
        columns.append(choices.pick(placed if placed and choices.chance(0.6) else alike))
    return columns


def add_foreign_key(choices: Choices, table: Table, parent: Table) -> None:
    columns = referring_columns(choices, table, parent)
    if not columns:
        return
    options = ["", "", DEFERRED, "MATCH FULL", "ON DELETE RESTRICT", "ON DELETE CASCADE"]
    # An action that changes a unique column could fail before or after another row's check.
    if not any(column in table.unique for column in columns):
        options += ["ON UPDATE CASCADE ON DELETE CASCADE", "ON UPDATE SET NULL ON DELETE SET NULL"]
    table.referenced, table.referring = parent, columns
    table.rules.append(
        f"ALTER TABLE {table.name} ADD FOREIGN KEY ({names(columns)}) "
        f"REFERENCES {parent.name} ({names(parent.unique)}) {choices.pick(options)} NOT VALID"
    )


def touching(choices: Choices, table: Table) -> str:
    """Statements that write every row of the table again, and may then remove its orphans."""
    column = choices.pick(table.columns).name
    body = f"UPDATE {table.name} SET {column} = {column}; "
    if table.referenced and choices.chance(0.7):
        parents = f"SELECT {names(table.referenced.unique)} FROM {table.referenced.name}"
        body += f"DELETE FROM {table.name} WHERE ({names(table.referring)}) IN ({parents}) "
        body += "IS NOT TRUE; "
    return body


def add_trigger(choices: Choices, table: Table) -> None:
    numbers = [column for column in table.columns if column.kind == "int"]
    free = [c for c in numbers if c not in table.unique and c not in table.referring]
    form = choices.weighted(
        (3, "after"),
        (2, "before"),
        (3 if free else 0, "adjust"),
        (1, "skip"),
        (1, "count"),
        (1, "deferred"),
        (2, "statement"),
        (8 if table.referenced else 1, "touch"),
    )
    number = choices.pick(free if form == "adjust" else numbers).name
    value = f"coalesce(NEW.{number}, OLD.{number})"
    events = " OR ".join(choices.some(EVENTS, 3))
    kind, time, level = "TRIGGER", "AFTER", "FOR EACH ROW"
    body = f"INSERT INTO journal VALUES (TG_OP, {value} + {SETTING}); "

    if form == "before":
        time = "BEFORE"
    elif form == "adjust":
        time, events = "BEFORE", "INSERT OR UPDATE"
        body = f"NEW.{number} := (NEW.{number} + {SETTING} + 1) % 11; "
    elif form == "skip":
        # By the old row and for all events, or MERGE might or might not meet a row twice.
        time, events = "BEFORE", " OR ".join(EVENTS)
        value = f"CASE TG_OP WHEN 'INSERT' THEN NEW.{number} ELSE OLD.{number} END"
        body = f"IF ({value}) % 3 = {SETTING} THEN RETURN NULL; END IF; "
    elif form == "count":
        body = f"INSERT INTO journal SELECT TG_OP, count(*) FROM {table.name}; "
    elif form == "deferred":
        kind, level = "CONSTRAINT TRIGGER", f"{DEFERRED} {level}"
    elif form == "statement":
        events = choices.pick(EVENTS)
        age = {"INSERT": "NEW", "DELETE": "OLD"}.get(events) or choices.pick(["NEW", "OLD"])
        level = f"REFERENCING {age} TABLE AS changed FOR EACH STATEMENT"
        body = f"INSERT INTO journal SELECT TG_OP, {number} FROM changed; "
    elif form == "touch":
        events, body = "INSERT", touching(choices, table)
    elif "DELETE" not in events and choices.chance(0.5):
        level += f" WHEN (shift_pl(NEW.{number}) > 3)"

    name = f"on_{table.name}"
    table.functions[name] = (
        f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {body}"
        "IF TG_OP = 'DELETE' THEN RETURN OLD; END IF; RETURN NEW; END$$"
    )
    table.rules.append(
        f"CREATE {kind} {name} {time} {events} ON {table.name} {level} EXECUTE FUNCTION {name}()"
    )


def add_rules(choices: Choices, tables: list[Table]) -> None:
    for number, table in enumerate(tables):
        parents = [other for other in tables[:number] if other.zone and other.unique]
        # Before 18, a partitioned table can have no key that is NOT VALID.
        if table.zone and parents and not table.split_by and choices.chance(0.45):
            add_foreign_key(choices, table, choices.pick(parents))
        if choices.chance(0.3):
            add_trigger(choices, table)
