"""Random zones, tables and rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, timedelta
from uuid import UUID

from harness.libpq import Row

from .choices import Choices
from .library import function

# Few values of each kind, so that joins match and groups have several rows.
VALUES = {
    "int": ["1", "2", "3", "4", "5", "6", "7", "0", "-1", "-2"],
    "numeric": ["1", "2.0", "3.00", "1.0", "4", "2.5", "0", "-1", "5", "2.54"],
    "text": ["a", "b", "c", "ab", "A", "", "a ", "é", "b'", "2"],
    "char": ["a", "b", "c", "ab", "A", "", "d"],
    "date": ["2024-02-03", "2024-03-02", "2024-02-04", "1999-12-31", "2000-01-01", "2024-02-05"],
    "uuid": [f"{digit * 8}-0000-0000-0000-{digit * 12}" for digit in "12a0f7"],
    "enum": ["low", "mid", "high", "top", "none"],
    "bool": ["t", "f"],
}
# The first type of a kind holds the values of all the others.
TYPES = {
    "int": ["int8", "int4", "int2", "int4", "small_number"],
    "numeric": ["numeric", "numeric(8,1)"],
    "text": ["text", "varchar(8)", "short_text"],
    "char": ["char(3)"],
    "date": ["date"],
    "uuid": ["uuid"],
    "enum": ["grade"],
    "bool": ["bool"],
}
# For large tables: a value for each number, of the kinds that have enough.
NUMBERED: dict[str, Callable[[int], str]] = {
    "int": str,
    "numeric": lambda n: f"{n // 2}.{n % 2 * 5}",
    "text": lambda n: f"{n:x}",
    "char": lambda n: f"{n % 4096:x}",
    "date": lambda n: str(date(2020, 1, 1) + timedelta(n)),
    "uuid": lambda n: str(UUID(int=n)),
}
KINDS = ["int", "int", "int", "text", *VALUES]
# By the kind of a value that can fail: its operand's kind, a guard under which it does not, itself.
GUARDS = {
    "int": [("int", "{0} <> 0", "6 / {0}"), ("text", "{0} ~ '^[0-9]$'", "({0})::int")],
    "numeric": [("int", "{0} <> 0", "6.0 / {0}")],
    "text": [("int", "{0} >= 0", "substr('ab', 1, ({0})::int)")],
    "date": [("int", "{0} BETWEEN 1 AND 9", "make_date(2024, 2, ({0})::int)")],
}


def quote(value: str | None) -> str:
    return "NULL" if value is None else "'" + value.replace("'", "''") + "'"


def names(columns: list[Column]) -> str:
    return ", ".join(column.name for column in columns)


@dataclass
class Column:
    name: str
    kind: str
    type: str
    # Columns with equal roles are those on which a join may be colocated.
    role: str = ""
    default: str | None = None


@dataclass(frozen=True)
class Zone:
    name: str
    partitions: int
    replicas: str

    def definition(self) -> str:
        return (
            f"CREATE ZONE {self.name} WITH PARTITIONS={self.partitions}, REPLICAS={self.replicas}"
        )


@dataclass
class Table:
    name: str
    zone: Zone | None
    columns: list[Column]
    key: list[Column]
    parent: Table | None = None
    # The columns that children refer to. The cluster keeps them unique by itself.
    chain_key: list[Column] = field(default_factory=list)
    unique: list[Column] = field(default_factory=list)
    is_primary_key: bool = False
    dropped_at: int | None = None
    indexes: list[list[Column]] = field(default_factory=list)
    analyzed: bool = False
    rows: list[Row] = field(default_factory=list)
    # A table that is on every node need not.
    names_key: bool = True
    # The kind of the argument of its function that looks rows up, if it has one.
    looks_up: str = ""
    # The two ends of its foreign key.
    referenced: Table | None = None
    referring: list[Column] = field(default_factory=list)
    # The definitions of its own functions by name, and of its foreign key and trigger.
    functions: dict[str, str] = field(default_factory=dict)
    rules: list[str] = field(default_factory=list)
    # It is partitioned by this column, in this way.
    split_by: Column | None = None
    strategy: str = ""
    has_heir: bool = False

    def subtables(self) -> list[str]:
        """One of them has its columns in another order, and is local until it joins."""
        name, column = self.name, self.split_by
        backwards = ", ".join(
            f"{c.name} {c.type}" + (" NOT NULL" if self.is_primary_key and c in self.unique else "")
            for c in reversed(self.columns)
        )
        odd = f"CREATE TABLE {name}_odd ({backwards})"
        if self.has_heir:
            return [odd, f"ALTER TABLE {name}_odd ADD extra int, INHERIT {name}"]
        if column is None:
            return []
        a, b, *more = map(quote, VALUES[column.kind])
        bounds = {
            "LIST": [f"IN ({a})", f"IN ({', '.join([b, 'NULL', *more[:1]])})"],
            "RANGE": [f"FROM (MINVALUE) TO ({a})", f"FROM ({a}) TO ({b})"],
            "HASH": [f"WITH (MODULUS 2, REMAINDER {n})" for n in (0, 1)],
        }[self.strategy]
        statements = [
            f"CREATE TABLE {name}_first PARTITION OF {name} FOR VALUES {bounds[0]}",
            odd,
            f"ALTER TABLE {name} ATTACH PARTITION {name}_odd FOR VALUES {bounds[1]}",
        ]
        rest = f"CREATE TABLE {name}_rest PARTITION OF {name} DEFAULT"
        rest += f" PARTITION BY LIST ({column.name})"
        nested = [rest] + [
            f"CREATE TABLE {name}_{suffix} PARTITION OF {name}_rest {bound}"
            for suffix, bound in (
                ("last", f"FOR VALUES IN ({quote(VALUES[column.kind][-1])})"),
                ("other", "DEFAULT"),
            )
        ]
        return statements + (nested if self.strategy != "HASH" else [])

    def definition(self, distributed: bool) -> list[str]:
        items = [
            f"{c.name} {c.type}" + (f" DEFAULT {quote(c.default)}" if c.default else "")
            for c in self.columns
        ]
        if self.dropped_at is not None:
            items.insert(self.dropped_at, "dropped int")
        if self.unique:
            items.append(
                f"{'PRIMARY KEY' if self.is_primary_key else 'UNIQUE'} ({names(self.unique)})"
            )
        if self.chain_key and not distributed:
            items.append(f"UNIQUE ({names(self.chain_key)})")
        create = f"CREATE TABLE {self.name} ({', '.join(items)})"
        if self.split_by:
            create += f" PARTITION BY {self.strategy} ({self.split_by.name})"
        if self.zone and distributed:
            create += f" COLOCATE BY ({names(self.key)})" if self.names_key else ""
            if self.parent:
                create += f" REFERENCES {self.parent.name} ({names(self.parent.chain_key)})"
            create += f" ZONE {self.zone.name}"
        statements = [create]
        if self.dropped_at is not None:
            statements.append(f"ALTER TABLE {self.name} DROP dropped")
        statements += self.subtables()
        return statements + [f"CREATE INDEX ON {self.name} ({names(i)})" for i in self.indexes]

    def load(self, rows: list[Row]) -> list[str]:
        of_heir = set(self.rows[1::2] if self.has_heir else [])
        inherited = [row for row in rows if row in of_heir]
        own = [row for row in rows if row not in of_heir]
        shares = {self.name: own, f"{self.name}_odd": inherited}
        statements = [
            f"INSERT INTO {name} ({names(self.columns)}) VALUES "
            + ", ".join(f"({', '.join(map(quote, row))})" for row in share)
            for name, share in shares.items()
            if share
        ]
        return statements + ([f"ANALYZE {self.name}"] if self.analyzed else [])


def make_column(choices: Choices, kind: str, role: str = "") -> Column:
    return Column("", kind, choices.pick(TYPES[kind]), role)


def make_table(
    choices: Choices, name: str, zone: Zone | None, key_kinds: list[str], parent: Table | None
) -> Table:
    if parent:
        key = [Column("", column.kind, column.type, column.role) for column in parent.chain_key]
    else:
        key = [make_column(choices, kind, f"hash {i}") for i, kind in enumerate(key_kinds)]
    table = Table(name, zone, list(key), key, parent)

    if zone and zone.replicas != "ALL" and choices.chance(0.4):
        kinds = [choices.pick(KINDS[:-1]) for _ in range(1 + choices.chance(0.2))]
        table.chain_key = [make_column(choices, k, f"{name} {i}") for i, k in enumerate(kinds)]
    others = [make_column(choices, "int"), make_column(choices, choices.pick(key_kinds))]
    others += [make_column(choices, choices.pick(KINDS)) for _ in range(choices.between(0, 2))]
    for column in others:
        column.default = choices.pick(VALUES[column.kind]) if choices.chance(0.15) else None
    for column in table.chain_key + others:
        table.columns.insert(choices.between(0, len(table.columns)), column)
    for letter, column in zip("abcdefghij", table.columns):
        column.name = letter

    if table.chain_key or choices.chance(0.6):
        table.unique = (table.chain_key or others[: choices.between(0, 1)]) + key
        if choices.chance(0.4):
            table.unique = table.chain_key or others[: choices.between(1, 2)]
        table.is_primary_key = bool(table.chain_key) or choices.chance(0.6)
    if choices.chance(0.35):
        table.dropped_at = choices.between(0, len(table.columns))
    table.indexes = [choices.some(table.columns, 2) for _ in range(choices.between(0, 2))]
    table.analyzed = choices.chance(0.5)
    table.names_key = not (zone and zone.replicas == "ALL" and choices.chance(0.5))
    return table


def identity(column: Column, value: str | None) -> object:
    """Equal for any two values that a unique index on the column might find equal."""
    return round(float(value), 1) if value and column.kind == "numeric" else value


def make_value(choices: Choices, kind: str, size: int) -> str:
    """The values that statements name are rare in a large table, so that joins stay small."""
    if size and kind in NUMBERED and choices.chance(0.98):
        return NUMBERED[kind](choices.between(0, size))
    return choices.pick(VALUES[kind])


def make_rows(choices: Choices, table: Table, size: int) -> list[Row]:
    unique = table.chain_key or table.unique
    rows: dict[object, Row] = {}
    for number in range(size or choices.weighted((8, 10), (4, 16), (2, 3), (1, 0))):
        values = {}
        for column in table.columns:
            nullable = not (table.is_primary_key and column in table.unique)
            is_null = nullable and choices.chance(0.12)
            values[column.name] = None if is_null else make_value(choices, column.kind, size)
        key = tuple(identity(column, values[column.name]) for column in unique)
        rows[key or number] = tuple(values.values())
    return list(rows.values())


def add_lookup(choices: Choices, table: Table) -> None:
    """A function that counts the rows with one value of a key, which it computes under a guard."""
    column = choices.pick([column for column in table.key + table.columns if column.kind in GUARDS])
    table.looks_up, guard, value = choices.pick(GUARDS[column.kind])
    where = f"{guard} AND {column.name} = {value}".format("$1")
    name = f"count_in_{table.name}"
    table.functions[name] = function(
        f"{name}({TYPES[table.looks_up][0]}) RETURNS int8",
        "STABLE",
        choices.pick(["sql", "plpgsql"]),
        f"(SELECT count(*) FROM {table.name} WHERE {where})",
    )


def add_subtables(choices: Choices, table: Table) -> None:
    """A unique key must have the column, and would not reach into a table that inherits."""
    if not table.unique and choices.chance(0.4):
        table.has_heir = True
        return
    table.split_by = choices.pick(table.unique or table.columns)
    # A hash of an enum is of its OID, and the booleans are listed in descending order.
    unfit = {"enum": "HASH", "bool": "RANGE"}.get(table.split_by.kind)
    table.strategy = choices.pick([way for way in ("LIST", "RANGE", "HASH") if way != unfit])


def make_tables(choices: Choices, size: int = 0) -> list[Table]:
    """With about so many rows each, or else with a few."""
    zones = [
        Zone(name, choices.pick([3, 1, 2, 4, 5, 7]), choices.pick(replicas))
        for name, replicas in (("z0", "11223"), ("z1", ["ALL", "ALL", "1", "2", "3"]))
    ]
    usual_key = [choices.pick(KINDS[:-1]) for _ in range(1 + choices.chance(0.25))]
    tables: list[Table] = []
    for number in range(choices.between(3, 5)):
        zone = choices.weighted((7, zones[0]), (3, zones[1]), (number // 2, None))
        parents = [table for table in tables if table.chain_key and table.zone == zone]
        parent = choices.pick(parents) if parents and choices.chance(0.75) else None
        key_kinds = [choices.pick(KINDS)] if choices.chance(0.15) else usual_key
        tables.append(make_table(choices, f"t{number}", zone, key_kinds, parent))
    for table in tables:
        if not any(child.parent is table for child in tables):
            table.chain_key = []
        table.rows = make_rows(choices, table, size)
        if table.zone and not table.chain_key and choices.chance(0.35):
            add_subtables(choices, table)
    add_lookup(choices, tables[0])
    return tables


def setup_script(tables: list[Table], distributed: bool, backwards: bool) -> list[str]:
    """Create and fill the tables; backwards, children's rows come before their parents'."""
    zones = dict.fromkeys(table.zone for table in tables if distributed)
    step = -1 if backwards else 1
    script = [zone.definition() for zone in zones if zone]
    script += [sql for table in tables for sql in table.definition(distributed)]
    script += [sql for table in tables[::step] for sql in table.load(table.rows[::step])]
    return script + [sql for table in tables for sql in [*table.functions.values(), *table.rules]]


def teardown_script(tables: list[Table], distributed: bool) -> list[str]:
    zones = dict.fromkeys(table.zone for table in tables if distributed)
    return [
        f"DROP TABLE {', '.join(table.name for table in reversed(tables))} CASCADE",
        f"DROP FUNCTION {', '.join(name for table in tables for name in table.functions)}",
        *(f"DROP ZONE {zone.name}" for zone in zones if zone),
    ]
