"""Random SELECTs."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from .choices import Choices
from .expressions import Expressions, Scope, Value, listed
from .schema import KINDS, Table

JOINS = ["JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]
SET_OPERATIONS = ["UNION ALL", "UNION", "INTERSECT", "EXCEPT", "INTERSECT ALL", "EXCEPT ALL"]


@dataclass
class Relation:
    """Something to put after FROM, with the columns that it provides."""

    sql: str
    columns: Scope


@dataclass
class Query:
    sql: str
    outputs: list[Value]
    # The positions of the outputs whose order is fixed.
    order: list[int] = field(default_factory=list)


class Queries(Expressions):
    def __init__(self, choices: Choices, tables: list[Table]) -> None:
        super().__init__(choices)
        self.tables = tables
        self.ctes: dict[str, list[Value]] = {}
        self.aliases = 0

    def alias(self, prefix: str = "r") -> str:
        self.aliases += 1
        return f"{prefix}{self.aliases}"

    def scan(self, table: Table) -> Relation:
        alias = self.alias()
        columns = [Value(f"{alias}.{c.name}", c.kind, c.role) for c in table.columns]
        return Relation(f"{table.name} AS {alias}", columns)

    def derived(self, sql: str, outputs: list[Value]) -> Relation:
        alias = self.alias()
        columns = [Value(f"{alias}.c{i}", v.kind, v.role) for i, v in enumerate(outputs)]
        names = ", ".join(f"c{i}" for i in range(len(outputs)))
        return Relation(f"{sql} AS {alias} ({names})", columns)

    def source(self, outer: Scope, depth: int) -> Relation:
        form = self.choices.weighted(
            (20, "table"),
            (7 if depth > 0 else 0, "subquery"),
            (20 if self.ctes else 0, "cte"),
            (1, "values"),
            (1, "series"),
        )
        if form == "table":
            return self.scan(self.choices.pick(self.tables))
        if form == "cte":
            name = self.choices.pick(list(self.ctes))
            return self.derived(name, self.ctes[name])
        if form == "series":
            return self.derived("generate_series(0, 4)", [Value("", "int", "hash 0")])
        if form == "values":
            kind = self.choices.pick(self.tables).key[0].kind
            rows = ", ".join(f"({self.literal(kind)})" for _ in range(self.choices.between(1, 4)))
            return self.derived(f"(VALUES {rows})", [Value("", kind, "hash 0")])
        query = self.query(outer, depth - 1)
        return self.derived(f"({query.sql})", query.outputs)

    def lateral_query(self, outer: Scope, depth: int) -> Query:
        """Half of them show the outer row's columns, beside their own or beside a total."""
        if self.choices.chance(0.5):
            return self.query(outer, depth)
        source = self.filtered(outer if self.choices.chance(0.7) else [], depth)
        if self.choices.chance(0.3):
            outputs = [self.column(outer), self.aggregate(source.columns, "int")]
        else:
            outputs = [self.value(outer, 0), *self.outputs(source.columns + outer, depth, None)]
        fence = self.choices.pick(["", "", " OFFSET 0"])
        return Query(f"SELECT {listed(outputs)} {source.sql}{fence}", outputs)

    def join(self, left: Relation, outer: Scope, depth: int) -> Relation:
        form = self.choices.weighted(
            (20, "plain"), (2, "nested"), (3 if depth > 0 else 0, "lateral"), (1, "cross")
        )
        if form == "lateral":
            query = self.lateral_query(left.columns, depth - 1)
            right = self.derived(f"LATERAL ({query.sql})", query.outputs)
            join = self.choices.pick(["JOIN", "LEFT JOIN"])
            columns = left.columns + right.columns
            condition = self.condition(columns, -1) if self.choices.chance(0.3) else "true"
            return Relation(f"{left.sql} {join} {right.sql} ON {condition}", columns)
        right = self.source(outer, depth)
        if form == "nested":
            inner = self.join(right, outer, 0)
            right = Relation(f"({inner.sql})", inner.columns)
        columns = left.columns + right.columns
        if form == "cross":
            return Relation(f"{left.sql} CROSS JOIN {right.sql}", columns)
        join = self.choices.pick(JOINS)
        condition = self.join_condition(left.columns, right.columns, join == "FULL JOIN")
        if condition != "true" and self.choices.chance(0.2):
            condition += f" AND {self.condition(columns, depth - 1)}"
        return Relation(f"{left.sql} {join} {right.sql} ON {condition}", columns)

    def filtered(self, outer: Scope, depth: int) -> Relation:
        """FROM and WHERE, mostly correlated when there is an outer query."""
        relation = self.source([], depth)
        for _ in range(self.choices.weighted((5, 0), (2 + 2 * depth, 1), (depth, 2))):
            relation = self.join(relation, [], depth)
        conditions = []
        if outer and self.choices.chance(0.8):
            conditions.append(self.join_condition(outer, relation.columns))
        if self.choices.chance(0.3 if outer else 0.55):
            conditions.append(self.condition(relation.columns + outer[:2], depth))
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        return Relation(f"FROM {relation.sql}{where}", relation.columns)

    def outputs(self, scope: Scope, depth: int, kinds: list[str] | None) -> list[Value]:
        if kinds:
            return [self.value(scope, depth, kind) for kind in kinds]
        return [self.value(scope, depth) for _ in range(self.choices.between(1, 4))]

    def grouped(self, source: Relation, kinds: list[str] | None) -> Query:
        scope = source.columns
        count = self.choices.weighted((5, 1), (3, 0), (3, 2))
        keys = list(dict.fromkeys(self.column(scope) for _ in range(count)))
        if kinds is None:
            kinds = [key.kind for key in keys]
            kinds += [self.choices.pick(KINDS[:6]) for _ in range(self.choices.between(1, 2))]
        unused = list(keys)
        outputs = []
        for kind in kinds:
            key = next((key for key in unused if key.kind == kind), None)
            if key:
                unused.remove(key)
            outputs.append(key or self.aggregate(scope, kind))

        grouping = listed(keys)
        if keys and self.choices.chance(0.2):
            sets = f"GROUPING SETS (({grouping}), ({keys[0].sql}))"
            forms = [f"ROLLUP ({grouping})", f"CUBE ({grouping})", f"GROUPING SETS ({grouping})"]
            grouping = self.choices.pick([*forms, sets])
        sql = f"SELECT {listed(outputs)} {source.sql}" + (f" GROUP BY {grouping}" if keys else "")
        if self.choices.chance(0.2):
            sql += f" HAVING {self.condition([self.aggregate(scope, 'int'), *keys], -1)}"
        return Query(sql, outputs)

    def select(self, outer: Scope, depth: int, kinds: list[str] | None) -> Query:
        source = self.filtered(outer, depth)
        form = self.choices.weighted(
            (10, "plain"), (7, "group"), (2, "distinct"), (1, "distinct on"), (2, "window")
        )
        if form == "group":
            return self.grouped(source, kinds)
        if form == "window" and kinds is None:
            outputs = self.choices.some(source.columns, 3)
            outputs.append(self.window(source.columns, outputs))
        else:
            outputs = self.outputs(source.columns, depth, kinds)
        if form == "distinct on":
            key = self.column(source.columns).sql
            order = ", ".join([key, *(self.sort_key(str(i + 1)) for i in range(len(outputs)))])
            sql = f"SELECT DISTINCT ON ({key}) {listed(outputs)} {source.sql} ORDER BY {order}"
            return Query(f"SELECT * FROM {self.derived(f'({sql})', outputs).sql}", outputs)
        distinct = "DISTINCT " if form == "distinct" else ""
        return Query(f"SELECT {distinct}{listed(outputs)} {source.sql}", outputs)

    def ordered(self, query: Query, limited: bool) -> Query:
        """Add ORDER BY. A limit cuts only between rows that differ in a sort key."""
        positions = list(range(len(query.outputs)))
        order = self.choices.some(positions, 2)
        count = self.choices.pick([3, 1, 2, 5, 8, 0])
        limit = ""
        # PostgreSQL itself fails when it finds min() or max() by index under WITH TIES.
        if limited and self.choices.chance(0.2) and not re.search(r"\b(min|max)\(", query.sql):
            limit = f" FETCH FIRST {count} ROWS WITH TIES"
        elif limited:
            order += [position for position in positions if position not in order]
            limit = f" LIMIT {count}" + self.choices.pick(["", "", " OFFSET 1", " OFFSET 3"])
        keys = ", ".join(self.sort_key(str(position + 1)) for position in order)
        return Query(f"{query.sql} ORDER BY {keys}{limit}", query.outputs, order)

    def query(
        self, outer: Scope, depth: int, kinds: list[str] | None = None, sortable: bool = True
    ) -> Query:
        """A query whose outputs have the given kinds, or any."""
        is_set_operation = self.choices.chance(0.1)
        inner_depth = max(depth - 1, 0) if is_set_operation else depth
        query = self.select(outer, inner_depth, kinds)
        if is_set_operation:
            other = self.query(outer, inner_depth, [value.kind for value in query.outputs])
            operation = self.choices.pick(SET_OPERATIONS)
            query = Query(f"{query.sql} {operation} ({other.sql})", query.outputs)
        return self.ordered(query, True) if sortable and self.choices.chance(0.12) else query

    def scalar_subquery(self, kind: str, scope: Scope, depth: int) -> str:
        source = self.filtered(scope if self.choices.chance(0.7) else [], depth)
        if self.choices.chance(0.3):
            value = self.value(source.columns, -1, kind)
            return f"(SELECT {value.sql} {source.sql} ORDER BY {self.sort_key('1')} LIMIT 1)"
        return f"(SELECT {self.aggregate(source.columns, kind).sql} {source.sql})"

    def subquery_condition(self, scope: Scope, depth: int) -> str:
        form = self.choices.pick(
            ["EXISTS", "NOT EXISTS", "IN", "IN", "NOT IN", "NOT IN", "< ANY", ">= ALL", "scalar"]
        )
        if "EXISTS" in form:
            return f"{form} ({self.query(scope, depth).sql})"
        column = self.column(scope)
        if form == "scalar":
            operator = self.choices.pick(["=", ">="])
            return f"{column.sql} {operator} {self.scalar_subquery(column.kind, scope, depth)}"
        columns = [column, self.column(scope)] if self.choices.chance(0.15) else [column]
        outer = scope if self.choices.chance(0.25) else []
        query = self.query(outer, depth, [self.like(value.kind) for value in columns])
        return f"({listed(columns)}) {form} ({query.sql})"

    def recursive_cte(self, name: str) -> Query:
        """Follows a table's int columns from row to row, three steps deep."""
        start, step = (self.scan(self.choices.pick(self.tables)) for _ in range(2))
        first, near, far = (
            self.column([value for value in relation.columns if value.kind == "int"]).sql
            for relation in (start, step, step)
        )
        sql = (
            f"SELECT {first}::int8 AS x, 0 AS n FROM {start.sql} UNION SELECT {far}::int8, n + 1 "
            f"FROM {name} JOIN {step.sql} ON {near} = x WHERE n < 3"
        )
        return Query(sql, [Value("", "int"), Value("", "int")])

    def with_clause(self) -> str:
        items = []
        recursive = self.choices.chance(0.2)
        for number in range(self.choices.between(1, 2)):
            name = self.alias("w")
            query = self.recursive_cte(name) if recursive and number == 0 else self.query([], 0)
            hint = self.choices.pick(["", "MATERIALIZED ", "NOT MATERIALIZED "])
            items.append(f"{name} AS {hint}({query.sql})")
            self.ctes[name] = query.outputs
        return f"WITH {'RECURSIVE ' if recursive else ''}{', '.join(items)} "

    def statement(self) -> Query:
        prefix = self.with_clause() if self.choices.chance(0.12) else ""
        query = self.query([], self.choices.weighted((3, 0), (6, 1), (1, 2)), sortable=False)
        if self.choices.chance(0.45):
            query = self.ordered(query, self.choices.chance(0.5))
        self.ctes = {}
        return Query(prefix + query.sql, query.outputs, query.order)

    def locking_statement(self) -> Query:
        relation = self.scan(self.choices.pick(self.tables))
        conditions = [self.condition(relation.columns, 1)]
        if self.choices.chance(0.5):
            other = self.scan(self.choices.pick(self.tables))
            conditions.append(self.join_condition(relation.columns, other.columns))
            relation = Relation(f"{relation.sql}, {other.sql}", relation.columns + other.columns)
        outputs = self.choices.some(relation.columns, 3)
        sql = f"SELECT {listed(outputs)} FROM {relation.sql} WHERE {' AND '.join(conditions)}"
        query = Query(sql, outputs)
        if self.choices.chance(0.4):
            query = self.ordered(query, self.choices.chance(0.5))
        strength = self.choices.pick(["UPDATE", "SHARE", "NO KEY UPDATE", "KEY SHARE"])
        return Query(f"{query.sql} FOR {strength}", outputs, query.order)
