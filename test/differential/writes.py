"""Random writes, whose effect does not depend on the order in which they meet rows."""

from __future__ import annotations

from .choices import Choices
from .expressions import Scope, Value, listed
from .queries import Queries, Query, Relation
from .schema import VALUES, Column, Table, names, quote


class Writes(Queries):
    def __init__(self, choices: Choices, tables: list[Table]) -> None:
        super().__init__(choices, tables)
        self.written: set[str] = set()
        self.in_cte = False

    def target(self, table: Table) -> Relation:
        self.written.add(table.name)
        return self.scan(table)

    def stored(self, table: Table, column: Column, sql: str) -> str:
        """The value as the column will hold it: small, and seldom a forbidden NULL."""
        if column.kind in ("int", "numeric"):
            sql = f"({sql} % 11)"
        if table.is_primary_key and column in table.unique and not self.choices.chance(0.1):
            sql = f"coalesce({sql}, {self.constant(column.kind)})"
        return f"({sql})::{column.type}"

    def assignments(self, table: Table, scope: Scope, depth: int, may_fail: bool = False) -> str:
        """Assignments to any columns, keys included, that no unique index covers."""
        free = [column for column in table.columns if column not in table.unique]
        keys = [column for column in free if column in table.key]
        is_exact = self.choices.chance(0.3 if self.user_code else 0.05)
        items: list[str] = []
        for column in self.choices.some(keys if keys and self.choices.chance(0.25) else free, 2):
            value = self.value(scope, depth, column.kind).sql
            if is_exact and not items:
                exact = self.exact_value(scope, may_fail and not self.in_cte)
                value = exact if column.kind == "int" else f"CASE WHEN {exact} > 1 THEN {value} END"
            value = self.stored(table, column, value)
            items.append(f"{column.name} = {'DEFAULT' if self.choices.chance(0.05) else value}")
        return ", ".join(items)

    def unique_assignment(self, table: Table, target: Relation) -> tuple[str, str]:
        """An assignment and its condition: rows move to values from which none moves away."""
        column = self.choices.pick(table.unique)
        first, second = (f"({self.constant(column.kind)})::{column.type}" for _ in range(2))
        value = f"CASE WHEN {self.condition(target.columns, -1)} THEN {first} ELSE {second} END"
        current = target.columns[table.columns.index(column)].sql
        return f"{column.name} = {value}", f"{current} NOT IN ({first}, {second})"

    def unique_source(self, target: Relation) -> tuple[Relation, str]:
        """A relation and a join condition under which each target row has at most one match."""
        if self.choices.chance(0.15):
            query = self.confined(self.choices.pick(self.tables), [], only_aggregate=True)
            one_row = self.derived(f"({query.sql})", query.outputs)
            return one_row, self.join_condition(target.columns, one_row.columns)
        source = self.scan(self.choices.pick(self.tables))
        pairs = [
            (a, b) for a, b in self.equal_pairs(target.columns, source.columns) if a.kind == b.kind
        ]
        keys = [b for _, b in pairs]
        outputs = keys + [self.aggregate(source.columns, kind) for kind in ("int", "text")]
        grouping = f" GROUP BY {listed(keys)}" if keys else ""
        relation = self.derived(f"(SELECT {listed(outputs)} FROM {source.sql}{grouping})", outputs)
        joined = (f"{a.sql} = {b.sql}" for (a, _), b in zip(pairs, relation.columns))
        return relation, " AND ".join(joined) or "true"

    def any_source(self, target: Relation) -> tuple[Relation, str]:
        source = self.source([], 1)
        if self.choices.chance(0.25):
            source = self.join(source, [], 0)
        return source, self.join_condition(target.columns, source.columns)

    def returning(self, sql: str, scope: Scope, always: bool) -> Query:
        if not always and not self.choices.chance(0.5):
            return Query(sql, [])
        outputs = self.outputs(scope, 0, None)
        if self.choices.chance(0.08):
            outputs.append(Value(self.exact_value(scope, False), "int"))
        return Query(f"{sql} RETURNING {listed(outputs)}", outputs)

    def insert_source(self, table: Table, columns: list[Column], distinct: bool) -> str:
        if self.choices.chance(0.4):
            count = 1 if distinct else self.choices.between(1, 3)
            rows = (
                ", ".join(self.inserted_literal(column) for column in columns) for _ in range(count)
            )
            return "VALUES " + ", ".join(f"({row})" for row in rows)

        query = self.query([], self.choices.between(0, 1), [column.kind for column in columns])
        source = self.derived(f"({query.sql})", query.outputs)
        values = [self.stored(table, c, value.sql) for c, value in zip(columns, source.columns)]
        # Left as they are, the values let the planner keep the insert on the nodes.
        if not distinct and self.choices.chance(0.5):
            scan = self.scan(self.choices.pick(self.tables))
            values = [self.passed_on(column, scan.columns) for column in columns]
            where = self.condition(scan.columns, 0)
            return f"SELECT {', '.join(values)} FROM {scan.sql} WHERE {where}"
        keys = [i + 1 for i, column in enumerate(columns) if column in table.unique]
        order = ", ".join(map(str, dict.fromkeys([*keys, *range(1, len(columns) + 1)])))
        on = f"DISTINCT ON ({', '.join(map(str, keys))}) " if distinct else ""
        return f"SELECT {on}{', '.join(values)} FROM {source.sql} ORDER BY {order} LIMIT 6"

    def inserted_literal(self, column: Column) -> str:
        if self.choices.chance(0.5):
            return self.literal(column.kind)
        return quote(self.choices.pick(VALUES[column.kind]))

    def passed_on(self, column: Column, scope: Scope) -> str:
        alike = [value for value in scope if value.kind == column.kind]
        same_role = [value for value in alike if value.role == column.role]
        candidates = alike if self.choices.chance(0.2) else same_role or alike
        return self.choices.pick(candidates).sql if candidates else self.literal(column.kind)

    def insert(self, table: Table, returning: bool) -> Query:
        target = self.target(table)
        columns = [c for c in table.columns if c in table.unique or not self.choices.chance(0.15)]
        columns = columns or table.columns
        # Of two new rows that conflict with each other, either might be the one to stay.
        on_conflict = bool(table.unique) and self.choices.chance(0.65)
        source = self.insert_source(table, columns, on_conflict)
        sql = f"INSERT INTO {target.sql} ({names(columns)}) {source}"
        if on_conflict:
            sql += f" ON CONFLICT ({names(table.unique)}) DO "
            if self.choices.chance(0.6):
                scope = target.columns + [
                    Value(f"excluded.{c.name}", c.kind) for c in table.columns
                ]
                sql += f"UPDATE SET {self.assignments(table, scope, 0)}"
                sql += f" WHERE {self.condition(scope, 0)}" if self.choices.chance(0.3) else ""
            else:
                sql += "NOTHING"
        return self.returning(sql, target.columns, returning)

    def update(self, table: Table, returning: bool) -> Query:
        target = self.target(table)
        scope, tail, conditions = target.columns, "", []
        form = self.choices.weighted((5, "alone"), (3, "any"), (3, "unique"))
        if form != "alone":
            source, condition = (self.any_source if form == "any" else self.unique_source)(target)
            tail, conditions = f" FROM {source.sql}", [condition]
            # Among several matching rows, any may supply the values.
            scope = scope + source.columns if form == "unique" else scope
        if table.unique and self.choices.chance(0.35):
            assignments, condition = self.unique_assignment(table, target)
            conditions += [condition, self.key_filter(self.column(scope), scope)]
        else:
            assignments = self.assignments(table, scope, 1, may_fail=True)
            conditions += [self.condition(scope, 1)] if self.choices.chance(0.7) else []
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        sql = f"UPDATE {target.sql} SET {assignments}{tail}{where}"
        return self.returning(sql, scope, returning)

    def positioned(self, table: Table) -> Query:
        """A write to the row of the cursor c, often to its key.  One row can take any value."""
        target = self.target(table)
        if self.choices.chance(0.2):
            sql = f"DELETE FROM {target.sql}"
        else:
            column = self.choices.pick(table.key if self.choices.chance(0.5) else table.columns)
            value = self.value(target.columns if self.choices.chance(0.4) else [], 0, column.kind)
            sql = f"UPDATE {target.sql} SET {column.name} = {self.stored(table, column, value.sql)}"
        return self.returning(f"{sql} WHERE CURRENT OF c", target.columns, False)

    def delete(self, table: Table, returning: bool) -> Query:
        target = self.target(table)
        using, conditions = "", [self.condition(target.columns, 1)]
        if self.choices.chance(0.4):
            source, condition = self.any_source(target)
            using = f" USING {source.sql}"
            conditions.append(condition)
        sql = f"DELETE FROM {target.sql}{using} WHERE {' AND '.join(conditions)}"
        return self.returning(sql, target.columns, returning)

    def merge(self, table: Table) -> Query:
        target = self.target(table)
        source, on = (self.any_source if self.choices.chance(0.35) else self.unique_source)(target)
        both = target.columns + source.columns
        actions = self.choices.some(["UPDATE", "INSERT", "DELETE"], 3)
        # A deleted row may or may not have made room for an inserted one.
        if table.unique and "INSERT" in actions and "DELETE" in actions:
            actions.remove("DELETE")

        clauses = []
        for action in actions:
            if action == "INSERT":
                values = (
                    self.stored(table, column, self.passed_on(column, source.columns))
                    for column in table.columns
                )
                when = self.condition(source.columns, 0)
                clauses.append(
                    f"WHEN NOT MATCHED AND {when} THEN INSERT VALUES ({', '.join(values)})"
                )
            else:
                change = f" SET {self.assignments(table, both, 0)}" if action == "UPDATE" else ""
                clauses.append(f"WHEN MATCHED AND {self.condition(both, 0)} THEN {action}{change}")
        return Query(f"MERGE INTO {target.sql} USING {source.sql} ON {on} {' '.join(clauses)}", [])

    def simple_write(self, table: Table, returning: bool) -> Query:
        grow = 1 if len(table.rows) > 20 else 8 if len(table.rows) < 6 else 4
        write = self.choices.weighted((grow, self.insert), (4, self.update), (2, self.delete))
        return write(table, returning)

    def writable_cte(self, table: Table) -> Query:
        """A write in WITH, read by a query or by a write to another table."""
        self.in_cte = True
        inner = self.simple_write(table, True)
        name = self.alias("w")
        self.ctes = {name: inner.outputs}
        # Either write may come first, and so may the triggers and foreign key actions of either.
        others = [other for other in self.tables if other is not table and not other.referenced]
        if others and not table.referenced and self.choices.chance(0.4):
            outer = self.simple_write(self.choices.pick(others), False)
        else:
            outer = self.query([], 1)
        self.ctes, self.in_cte = {}, False
        return Query(f"WITH {name} AS ({inner.sql}) {outer.sql}", outer.outputs, outer.order)

    def write(self) -> Query:
        table = self.choices.pick(self.tables)
        form = self.choices.weighted((10, "simple"), (2, "merge"), (2, "cte"))
        if form == "simple":
            return self.simple_write(table, False)
        return self.merge(table) if form == "merge" else self.writable_cte(table)
