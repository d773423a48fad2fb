"""The types, functions, casts and aggregates that every schema can use.

Most of them read the setting app.n, each by another path.
"""

from __future__ import annotations

import re

# A setting that has been reset is empty, and one that never was set is NULL.
SETTING = "coalesce(nullif(current_setting('app.n', true), '')::int8, 0)"
JOURNAL = "CREATE TABLE journal (what text, n int8)"


def function(signature: str, traits: str, language: str, value: str, first: str = "") -> str:
    """A function that returns the value, after running the statements in first."""
    body = f"{first}SELECT {value}" if language == "sql" else f"BEGIN {first}RETURN {value}; END"
    return f"CREATE FUNCTION {signature} {traits} LANGUAGE {language} AS $${body}$$"


def of_int(name: str, traits: str, language: str, value: str, first: str = "") -> tuple[str, str]:
    return name, function(f"{name}(int8) RETURNS int8", traits, language, value, first)


def aggregate(name: str, options: str) -> tuple[str, str]:
    return name, f"CREATE AGGREGATE {name}(int8) (stype = int8, combinefunc = int8pl, {options})"


SHIFTED = f"$1 + {SETTING}"
NOTE = "INSERT INTO journal VALUES ('note', $1); "
STABLE_READERS = dict(
    [
        of_int("shift_sql", "STABLE", "sql", SHIFTED),
        of_int("shift_pl", "STABLE STRICT PARALLEL SAFE", "plpgsql", SHIFTED),
        of_int("shift_own", "IMMUTABLE SET app.n = 3", "sql", SHIFTED),
        of_int("shift_volatile", "VOLATILE", "plpgsql", SHIFTED),
    ]
)
# A plan may hold the results of these, so the setting must not change while it is kept.
IMMUTABLE_READERS = dict(
    [
        of_int("fixed_sql", "IMMUTABLE", "sql", SHIFTED),
        of_int("fixed_pl", "IMMUTABLE PARALLEL SAFE", "plpgsql", SHIFTED),
    ]
)
# These read nothing, until DDL replaces them.
PURE = dict(
    [
        of_int("next_sql", "IMMUTABLE", "sql", "$1 + 1"),
        of_int("next_pl", "IMMUTABLE", "plpgsql", "$1 + 1"),
    ]
)
WRITERS = dict(
    [
        of_int("note_sql", "VOLATILE", "sql", "$1", NOTE),
        of_int("note_pl", "VOLATILE", "plpgsql", "$1", NOTE),
        of_int(
            "note_or_not",
            "VOLATILE",
            "plpgsql",
            "$1",
            f"BEGIN {NOTE}PERFORM 1 / ($1 % 2); EXCEPTION WHEN division_by_zero THEN END; ",
        ),
    ]
)
# One that is parallel safe may be split, so its initial state must be neutral.
AGGREGATES = dict(
    [
        aggregate("sum_from_20", "sfunc = int8pl, initcond = 20"),
        aggregate("sum_from_7", "sfunc = int8pl, initcond = 7, parallel = restricted"),
        aggregate("sum_shifted", "sfunc = int8pl, finalfunc = shift_pl, parallel = safe"),
        aggregate("sum_of_shifted", "sfunc = add_shifted, initcond = 0, parallel = safe"),
    ]
)
JSON_CAST = "CREATE CAST ({0} AS json) WITH FUNCTION {0}_json"


def enum_with_json(name: str, labels: str) -> dict[str, str]:
    value = f"to_json(left($1::text, 1) || {SETTING})"
    return {
        name: f"CREATE TYPE {name} AS ENUM ({labels});\n"
        + function(f"{name}_json({name}) RETURNS json", "STABLE", "plpgsql", value)
    }


# By the name that shows a statement to need it.  Each comes after those that it needs.
DEFINITIONS = {
    "journal": JOURNAL,
    **enum_with_json("grade", "'low', 'mid', 'high', 'top', 'none'"),
    **enum_with_json("side", "'near', 'far'"),
    "small_number": "CREATE DOMAIN small_number AS int4 CHECK (VALUE > -1000000)",
    "short_text": "CREATE DOMAIN short_text AS text CHECK (length(VALUE) < 1000)",
    **STABLE_READERS,
    **IMMUTABLE_READERS,
    **PURE,
    **WRITERS,
    "add_shifted": function(
        "add_shifted(int8, int8) RETURNS int8",
        "STABLE STRICT PARALLEL SAFE",
        "plpgsql",
        f"$2 + {SHIFTED}",
    ),
    **AGGREGATES,
    "<+>": "CREATE OPERATOR <+> (function = add_shifted, leftarg = int8, rightarg = int8)",
    "other_number": f"CREATE DOMAIN other_number AS int8 CHECK (VALUE <> {SETTING})",
    "other_number_row": "CREATE TYPE other_number_row AS (n other_number)",
    "any_number": "CREATE DOMAIN any_number AS int8",
    "any_number_row": "CREATE TYPE any_number_row AS (n any_number)",
}
# The other enum gets its cast by DDL.
DEFINITIONS["grade"] += f";\n{JSON_CAST.format('grade')}"


def words(sql: str) -> set[str]:
    return set(re.findall(r"\w+|<\+>", sql))


def library_script(distributed: bool, user: str | None = None) -> list[str]:
    """Create everything, or just what the SQL in user needs."""
    needed = set(DEFINITIONS) if user is None else words(user)
    script: list[str] = []
    for name, sql in reversed(DEFINITIONS.items()):
        if name in needed:
            needed |= words(sql)
            script.insert(0, sql)
    if distributed and JOURNAL in script:
        script[:1] = [
            "CREATE ZONE notes WITH PARTITIONS=3, REPLICAS=1",
            f"{JOURNAL} COLOCATE BY (n) ZONE notes",
        ]
    return script
