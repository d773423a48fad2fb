"""Random SELECTs."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from .choices import Choices
from .expressions import Expressions, Scope, Value, listed
from .library import WRITERS
from .schema import GUARDS, KINDS, Table

JOINS = ["JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]
SET_OPERATIONS = ["UNION ALL", "UNION", "INTERSECT", "EXCEPT", "INTERSECT ALL", "EXCEPT ALL"]
# The ways in which an int meets the check of a domain.
DOMAIN_CHECKS = [
    "({value})::{domain}",
    "(('{{' || {value} || '}}')::{domain}[])[1]",
    "(ARRAY[{value}]::{domain}[])[1]",
    "(('(' || {value} || ')')::{domain}_row).n",
    "(jsonb_populate_record(NULL::{domain}_row, jsonb_build_object('n', {value}))).n",
]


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
        # Whether a parallel plan could give another answer.
        self.serial = False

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
            (1 if depth > 0 else 0, "confined"),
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
        if form == "confined":
            query = self.confined(self.choices.pick(self.tables), outer)
        else:
            query = self.query(outer, depth - 1)
        return self.derived(f"({query.sql})", query.outputs)

    def key_value(self, key: Value, outer: Scope) -> str:
        """Something to equate a key with, that has one value in each scan."""
        columns = [value for value in outer if value.kind == key.kind]
        form = self.choices.weighted(
            (2, "literal"),
            (8 if columns else 0, "outer"),
            (5 if self.user_code else 2, "setting"),
            (1, "subquery"),
        )
        if form == "outer":
            return self.column([v for v in columns if v.role == key.role] or columns).sql
        if form == "setting":
            return self.from_setting(key.kind)
        return self.literal(key.kind) if form == "literal" else f"(SELECT {self.literal(key.kind)})"

    def confined(self, table: Table, outer: Scope, only_aggregate: bool = False) -> Query:
        """Equates a key with one or two values, and shows one, mostly beside an aggregate."""
        scan = self.scan(table)
        conditions, outputs = [], []
        for column in self.choices.pick([table.key, table.key, table.unique or table.key]):
            key = scan.columns[table.columns.index(column)]
            values = [self.key_value(key, outer)]
            if self.choices.chance(0.75):
                is_constant = self.choices.chance(0.6)
                other = self.literal(key.kind) if is_constant else self.key_value(key, outer)
                values.insert(self.choices.between(0, 1), other)
            conditions += [f"{key.sql} = {value}" for value in values]
            outputs.append(Value(self.choices.pick(values), key.kind, key.role))
        aggregates = only_aggregate or not self.choices.chance(0.25)
        columns = scan.columns
        outputs.append(self.aggregate(columns, "int") if aggregates else self.column(columns))
        where = " AND ".join(conditions)
        return Query(f"SELECT {listed(outputs)} FROM {scan.sql} WHERE {where}", outputs)

    def joined_to_confined(self, outer: Scope) -> Relation:
        table = self.choices.pick(self.tables)
        left = self.scan(table)
        other = self.choices.pick(self.tables) if self.choices.chance(0.4) else table
        is_lateral = self.choices.chance(0.6)
        query = self.confined(other, left.columns if is_lateral else outer)
        right = self.derived(f"{'LATERAL ' * is_lateral}({query.sql})", query.outputs)
        join = self.choices.pick(JOINS[:5] if is_lateral else JOINS[:-1])
        condition = self.join_condition(left.columns, right.columns)
        sql = f"{left.sql} {join} {right.sql} ON {condition}"
        return Relation(sql, left.columns + right.columns)

    def lateral_query(self, outer: Scope, depth: int) -> Query:
        """Half of them show the outer row's columns, beside their own or beside an aggregate."""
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
        is_confined = depth > 0 and self.choices.chance(0.08)
        relation = self.joined_to_confined(outer) if is_confined else self.source([], depth)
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

    def any_rows(self) -> Relation:
        scan = self.scan(self.choices.pick(self.tables))
        where = self.key_filter(self.column(scan.columns), scan.columns)
        return Relation(f"FROM {scan.sql} WHERE {where}", scan.columns)

    def first_rows(self, outer: Scope, kinds: list[str] | None) -> Query:
        """UNION ALL under LIMIT.  The rows of each branch are all alike, or fully sorted."""
        self.serial = True
        branches = []
        for _ in range(self.choices.between(2, 3)):
            if not self.choices.chance(0.25):
                kinds = kinds or [self.choices.pick(KINDS)]
                outputs = [Value(self.literal(kind), kind) for kind in kinds]
                source = self.filtered(outer, 0) if self.choices.chance(0.5) else self.any_rows()
                branches.append(f"SELECT {listed(outputs)} {source.sql}")
            else:
                query = self.select(outer, 0, kinds)
                outputs, kinds = query.outputs, [value.kind for value in query.outputs]
                keys = ", ".join(self.sort_key(str(i + 1)) for i in range(len(outputs)))
                branches.append(f"({query.sql} ORDER BY {keys})")
        limit = self.choices.pick(["1", "1", "2", "5", "12", "3 OFFSET 2"])
        relation = self.derived(f"({' UNION ALL '.join(branches)} LIMIT {limit})", outputs)
        return Query(f"SELECT * FROM {relation.sql}", outputs)

    def query(
        self, outer: Scope, depth: int, kinds: list[str] | None = None, sortable: bool = True
    ) -> Query:
        """A query whose outputs have the given kinds, or any."""
        is_set_operation = self.choices.chance(0.1)
        inner_depth = max(depth - 1, 0) if is_set_operation else depth
        if self.choices.chance(0.03):
            query = self.first_rows(outer, kinds)
        else:
            query = self.select(outer, inner_depth, kinds)
        if is_set_operation:
            other = self.query(outer, inner_depth, [value.kind for value in query.outputs])
            operation = self.choices.pick(SET_OPERATIONS)
            query = Query(f"{query.sql} {operation} ({other.sql})", query.outputs)
        return self.ordered(query, True) if sortable and self.choices.chance(0.12) else query

    def guarded_count(self, scope: Scope) -> str:
        """Looks rows up by a value that can fail, under a guard that is checked before the scan."""
        table = self.choices.pick(self.tables)
        if table.looks_up and self.choices.chance(0.6):
            return f"count_in_{table.name}({self.value(scope, -1, table.looks_up).sql})"
        scan = self.scan(table)
        key = self.column([value for value in scan.columns if value.kind in GUARDS])
        kind, guard, value = self.choices.pick(GUARDS[key.kind])
        where = f"{guard} AND {key.sql} = {value}".format(self.value(scope, -1, kind).sql)
        return f"(SELECT count(*) FROM {scan.sql} WHERE {where})"

    def scalar_subquery(self, kind: str, scope: Scope, depth: int) -> str:
        if kind == "int" and self.choices.chance(0.2):
            return self.guarded_count(scope)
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

    def exact_value(self, scope: Scope, may_fail: bool) -> str:
        """An int that writes or fails, for a place that is evaluated just once for each row.

        A statement has at most one that may fail, and then no other way to, since the order of its
        rows would decide which error comes first.
        """
        is_uncorrelated = self.choices.chance(0.4)
        value = self.value([] if is_uncorrelated else scope, 0, "int").sql
        form = self.choices.weighted(
            (6, "note"),
            (1, "set"),
            *((weight * may_fail, form) for weight, form in [(6, "domain"), (1, "/"), (1, "rows")]),
        )
        if form == "note":
            value = f"{self.choices.pick(list(WRITERS))}({value})"
        elif form == "set":
            change = f"set_config('app.row', coalesce({value}, 0)::text, true)"
            value = f"CASE WHEN {change} <> '' THEN current_setting('app.row')::int8 END"
        elif form == "domain":
            domain = self.choices.pick(["other_number", "other_number", "any_number"])
            value = self.choices.pick(DOMAIN_CHECKS).format(value=value, domain=domain)
        elif form == "/":
            value = f"(6 / ({value} - {self.from_setting('int')}))"
        else:
            value = f"(SELECT {value} {self.filtered([], 0).sql})"
        if is_uncorrelated and self.choices.chance(0.7):
            value = f"(SELECT {value})"
        return self.choices.pick(
            [
                value,
                value,
                f"CASE WHEN {self.condition(scope, -1)} THEN {value} END",
                f"coalesce({self.value(scope, -1, 'int').sql}, {value})",
            ]
        )

    def exact_statement(self) -> Query:
        source = self.filtered([], self.choices.between(0, 1))
        outputs = self.choices.some(source.columns, 2)
        tail = ""
        if self.choices.chance(0.15):
            # PostgreSQL calls a volatile function only for the rows that come out of the sort.
            value = f"{self.choices.pick(list(WRITERS))}({self.value(outputs, -1, 'int').sql})"
            limit = self.choices.pick(["1", "3", "0", "2 OFFSET 1"] * 3 + ["2 OFFSET -1", "-1"])
            tail = f" ORDER BY {', '.join(self.sort_key(v.sql) for v in outputs)} LIMIT {limit}"
        elif self.choices.chance(0.2):
            value = self.guarded_count(source.columns)
        else:
            value = self.exact_value(source.columns, True)
        outputs.append(Value(value, "int"))
        return Query(f"SELECT {listed(outputs)} {source.sql}{tail}", outputs)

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
