"""Random expressions. None can fail, since a plan may or may not evaluate it for a given row."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from .choices import Choices
from .library import AGGREGATES, IMMUTABLE_READERS, PURE, SETTING, STABLE_READERS
from .schema import KINDS, TYPES, VALUES, quote

COMPARABLE = {"int": "numeric", "numeric": "int", "text": "char", "char": "text"}
OPERATORS = ["=", "=", "<", ">=", "<>", "IS NOT DISTINCT FROM", "IS DISTINCT FROM"]

# By the kind of the result: a form, and the kinds of its operands.
FORMS: dict[str, list[tuple[str, list[str]]]] = {
    "int": [
        ("({} + {})", ["int", "int"]),
        ("({} % 3)", ["int"]),
        ("(- {})", ["int"]),
        ("({})::int8", ["int"]),
        ("({})::int8", ["numeric"]),
        ("length({})", ["text"]),
    ],
    "numeric": [("({} + {})", ["numeric", "int"]), ("({})::numeric", ["int"])],
    "text": [
        ("left({} || {}, 4)", ["text", "text"]),
        ("lower({})", ["text"]),
        ("({})::text", ["int"]),
        ("({})::text", ["enum"]),
        ("({})::text", ["char"]),
    ],
    "char": [("({})::char(3)", ["text"])],
    "date": [("({} + 1)", ["date"])],
}
SIDE = "('{{near,far}}'::side[])[({}) % 2 + 1]"
# Likewise, what runs the user's code or depends on a setting, mostly without showing it.
USER_FORMS: dict[str, list[tuple[str, list[str]]]] = {
    "int": [
        *((f"{name}({{}})", ["int"]) for name in [*PURE, *STABLE_READERS]),
        ("({} <+> {})", ["int", "int"]),
    ],
    "text": [
        ("(to_json({}) #>> '{{}}')", ["enum"]),
        ("(to_jsonb(ARRAY[{}]) ->> 0)", ["enum"]),
        ("(row_to_json(ROW({})) ->> 'f1')", ["enum"]),
        (f"(to_json({SIDE}) #>> '{{{{}}}}')", ["int"]),
        (f"(jsonb_build_object('s', {SIDE}) ->> 's')", ["int"]),
        ("left(({})::text, 5)", ["date"]),
        ("to_char(({})::timestamptz, 'OF')", ["date"]),
    ],
    "enum": [("('{{low,mid,high,top}}'::grade[])[{}]", ["int"])],
}


@dataclass(frozen=True)
class Value:
    """An expression; role is that of the column that it passes on unchanged."""

    sql: str
    kind: str
    role: str = ""


Scope = list[Value]


def listed(values: list[Value]) -> str:
    return ", ".join(value.sql for value in values)


class Expressions(ABC):
    def __init__(self, choices: Choices) -> None:
        self.choices = choices
        # When a list, some constants become parameters, and their kinds and types go here.
        self.parameters: list[tuple[str, str]] | None = None
        # Whether to use settings and the library's functions.
        self.user_code = False

    @abstractmethod
    def scalar_subquery(self, kind: str, scope: Scope, depth: int) -> str:
        """A subquery that gives at most one row."""

    @abstractmethod
    def subquery_condition(self, scope: Scope, depth: int) -> str:
        """EXISTS, IN or the like."""

    def constant(self, kind: str) -> str:
        value = self.choices.pick(VALUES[kind])
        if kind == "int" and not self.choices.chance(0.3):
            return f"({value})" if value.startswith("-") else value
        return f"{quote(value)}::{self.choices.pick(TYPES[kind][:3])}"

    def literal(self, kind: str) -> str:
        if self.parameters is not None and self.choices.chance(0.7):
            self.parameters.append((kind, self.choices.pick(TYPES[kind][:3])))
            # A parameter loses its length, and equal strings could then differ in padding.
            cast = "::char(3)" if self.parameters[-1][1] == "char(3)" else ""
            return f"${len(self.parameters)}{cast}"
        return f"NULL::{TYPES[kind][0]}" if self.choices.chance(0.04) else self.constant(kind)

    def from_setting(self, kind: str) -> str:
        """A value that is the same throughout the statement, but unknown to its planner."""
        number = self.choices.pick([SETTING, "shift_sql(0)", "shift_pl(1)"])
        if kind == "int":
            return number
        return f"(ARRAY[{', '.join(map(quote, VALUES[kind][:5]))}]::{TYPES[kind][0]}[])[{number}]"

    def user_value(self, scope: Scope, depth: int, kind: str) -> str:
        if kind not in USER_FORMS or self.choices.chance(0.1):
            return self.from_setting(kind)
        forms = USER_FORMS[kind]
        if kind == "int" and self.parameters is None:
            forms = forms + [(f"{name}({{}})", ["int"]) for name in IMMUTABLE_READERS] * 2
        template, kinds = self.choices.pick(forms)
        return template.format(*(self.value(scope, depth - 1, k).sql for k in kinds))

    def column(self, scope: Scope) -> Value:
        keys = [value for value in scope if value.role]
        return self.choices.pick(keys if keys and self.choices.chance(0.45) else scope)

    def like(self, kind: str) -> str:
        """A kind that can be compared with this one."""
        return COMPARABLE[kind] if kind in COMPARABLE and self.choices.chance(0.12) else kind

    def value(self, scope: Scope, depth: int, kind: str | None = None) -> Value:
        """An expression over the scope, with subqueries nested at most depth deep."""
        if kind is None:
            kind = self.column(scope).kind if scope else self.choices.pick(KINDS)
        columns = [value for value in scope if value.kind == kind]
        form = self.choices.weighted(
            (30 if columns else 0, "column"),
            (2, "literal"),
            (5 if kind in FORMS and depth >= 0 else 0, "function"),
            (2 if depth >= 0 else 0, "choice"),
            (2 if depth > 0 else 0, "subquery"),
            ((14 if kind in USER_FORMS else 2) if self.user_code and depth >= 0 else 0, "user"),
        )
        if form == "user":
            return Value(self.user_value(scope, depth, kind), kind)
        if form == "column":
            return self.column(columns)
        if form == "literal":
            return Value(self.literal(kind), kind)
        if form == "subquery":
            return Value(self.scalar_subquery(kind, scope, depth - 1), kind)
        if form == "function":
            template, kinds = self.choices.pick(FORMS[kind])
            return Value(
                template.format(*(self.value(scope, depth - 1, k).sql for k in kinds)), kind
            )
        first, second = (self.value(scope, depth - 1, kind).sql for _ in range(2))
        function = self.choices.pick(["coalesce", "nullif", "greatest", "CASE"])
        if function != "CASE":
            return Value(f"{function}({first}, {second})", kind)
        branches = f"WHEN {self.condition(scope, -1)} THEN {first}"
        if self.choices.chance(0.4):
            branches += f" WHEN {self.condition(scope, -1)} THEN {self.literal(kind)}"
        return Value(f"CASE {branches} ELSE {second} END", kind)

    def condition(self, scope: Scope, depth: int) -> str:
        if not scope:
            return self.literal("bool")
        form = self.choices.weighted(
            (5, "null"),
            (12, "filter"),
            (8, "compare"),
            (7 if depth >= 0 else 0, "logic"),
            (14 if depth > 0 else 0, "subquery"),
            (1, "constant"),
            (10 if self.user_code and depth >= 0 else 0, "user"),
        )
        if form == "user":
            kind = self.choices.pick(["int", "int", "text"])
            operands = self.user_value(scope, 0, kind), self.value(scope, -1, kind).sql
            return f"({f' {self.choices.pick(OPERATORS)} '.join(operands)})"
        if form == "subquery":
            return self.subquery_condition(scope, depth - 1)
        if form == "constant":
            return self.literal("bool")
        if form == "logic":
            template = self.choices.pick(["({} AND {})", "({} OR {})", "NOT ({} AND {})"])
            return template.format(
                self.condition(scope, depth - 1), self.condition(scope, min(depth, 1))
            )
        column = self.column(scope)
        if form == "null":
            return f"{column.sql} {self.choices.pick(['IS NOT NULL', 'IS NOT NULL', 'IS NULL'])}"
        if form == "filter":
            return self.key_filter(column, scope)
        other = self.value(scope, depth - 1, self.like(column.kind))
        return f"({column.sql} {self.choices.pick(OPERATORS)} {other.sql})"

    def key_filter(self, column: Value, scope: Scope) -> str:
        """The conditions by which partitions are pruned, and their near misses."""
        kind = self.like(column.kind)
        form = self.choices.pick(["=", "IN", "IN", "OR", "ANY", "NOT IN", "ALL", "whole", "range"])
        if form == "=":
            by_setting = self.user_code and self.choices.chance(0.5)
            return f"{column.sql} = {self.from_setting(kind) if by_setting else self.literal(kind)}"
        if form == "whole":
            keys = self.choices.some([value for value in scope if value.role] or scope, 2)
            return f"({listed(keys)}) = ({', '.join(self.literal(key.kind) for key in keys)})"
        if form == "range":
            return f"{column.sql} {self.choices.pick(['>=', '<='])} {self.literal(kind)}"
        values = [self.literal(kind) for _ in range(self.choices.between(1, 5))]
        if form == "OR":
            return "(" + " OR ".join(f"{column.sql} = {value}" for value in values) + ")"
        if form in ("ANY", "ALL"):
            operator = "=" if form == "ANY" else self.choices.pick(["<>", "="])
            return f"{column.sql} {operator} {form} (ARRAY[{', '.join(values)}])"
        return f"{column.sql} {form} ({', '.join(values)})"

    def equal_pairs(self, left: Scope, right: Scope) -> list[tuple[Value, Value]]:
        """Columns to join on: mostly a whole key, else any of one kind."""
        pairs = [(a, b) for a in left for b in right if b.kind in (a.kind, COMPARABLE.get(a.kind))]
        keyed = [(a, b) for a, b in pairs if a.role and a.role == b.role]
        if keyed and not self.choices.chance(0.3):
            first = self.choices.pick(keyed)
            family = first[0].role.split()[0]
            rest = {
                a.role: (a, b)
                for a, b in keyed
                if a.role != first[0].role and a.role.startswith(family)
            }
            return [first] if rest and self.choices.chance(0.2) else [first, *rest.values()]
        roles = [(a, b) for a, b in pairs if a.role and b.role]
        candidates = roles if roles and self.choices.chance(0.4) else pairs
        return [self.choices.pick(candidates)] if candidates else []

    def join_condition(self, left: Scope, right: Scope, equality_only: bool = False) -> str:
        pairs = self.equal_pairs(left, right)
        odd = not equality_only and self.choices.chance(0.12)
        operator = self.choices.pick(OPERATORS[2:6]) if odd else "="
        return " AND ".join(f"{a.sql} {operator} {b.sql}" for a, b in pairs) or "true"

    def aggregate(self, scope: Scope, kind: str) -> Value:
        """An aggregate of the scope's own columns, so that it belongs to their query."""
        column = self.column(scope)
        same = [value.sql for value in scope if value.kind == kind]
        numbers = [value.sql for value in scope if value.kind in ("int", "numeric")]
        number = self.choices.pick(numbers) if numbers else f"({column.sql} IS NULL)::int"
        distinct = "DISTINCT " if self.choices.chance(0.2) else ""
        only = f" FILTER (WHERE {self.condition(scope, -1)})" if self.choices.chance(0.15) else ""

        forms = []
        if kind == "int":
            forms += [f"count(*){only}", f"count({distinct}{column.sql}){only}"]
            forms += [f"(sum({distinct}{number}){only})::int8"]
            if self.user_code:
                forms += [f"{name}({distinct}({number})::int8){only}" for name in AGGREGATES] * 2
        elif kind == "numeric":
            forms += [f"sum({distinct}({number})::numeric){only}"]
            forms += [f"round({name}({distinct}{number}){only}, 3)" for name in ("avg", "var_pop")]
        elif kind == "bool":
            forms += [f"{name}({column.sql} IS NULL){only}" for name in ("bool_or", "bool_and")]
        elif kind == "text" and column.kind != "numeric":
            text = f"({column.sql})::text"
            forms += [f"left(string_agg({distinct}{text}, ',' ORDER BY {text}){only}, 40)"]
        if same:
            argument = self.choices.pick(same)
            forms += [f"percentile_disc(0.5) WITHIN GROUP (ORDER BY {argument}){only}"]
            if kind not in ("uuid", "bool"):
                forms += [f"min({argument}){only}", f"max({argument}){only}"] * 2
        fallback = f"CASE WHEN count(*) > 1 THEN {self.literal(kind)} END"
        return Value(self.choices.pick(forms or [fallback]), kind)

    def sort_key(self, sql: str) -> str:
        return sql + self.choices.pick(["", "", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"])

    def window(self, scope: Scope, outputs: list[Value]) -> Value:
        """A window function that treats peers alike, or whose peers agree in all outputs."""
        partition = self.choices.some(scope, 2) if self.choices.chance(0.75) else []
        clause = f"PARTITION BY {listed(partition)} " if partition else ""
        column = self.column(scope)
        if self.choices.chance(0.3):
            order = ", ".join(self.sort_key(value.sql) for value in [*outputs, column])
            call, kind = self.choices.pick(
                [("row_number()", "int"), ("ntile(3)", "int"), (f"lag({column.sql})", column.kind)]
            )
            return Value(f"{call} OVER ({clause}ORDER BY {order})", kind)
        call = self.choices.pick(["count(*)", "rank()", "dense_rank()", f"count({column.sql})"])
        if self.choices.chance(0.7):
            clause += f"ORDER BY {self.sort_key(self.column(scope).sql)}"
            clause += self.choices.pick(["", "", " GROUPS 1 PRECEDING EXCLUDE TIES"])
        return Value(f"{call} OVER ({clause.strip()})", "int")
