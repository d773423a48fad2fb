#!/usr/bin/env python3
"""Give damaged statements to our parser and to PostgreSQL's own, and compare what they say."""

from __future__ import annotations

import argparse
import ctypes
import os
import random
import re
import sys
import time
from collections.abc import Callable, Iterator

from harness.cluster import Cluster, crashes_in, isolate_process, scratch_folder
from harness.installation import Installation
from harness.libpq import Connection, Result

# Tokens are one space apart.  Within a token, ~ stands for a space.
NEW_SYNTAX = [
    "create zone if not exists z with replicas = 2 , partitions = - 7 , storage_profiles = 'a'",
    "create zone \"é\" ( replicas all , auto scale up 5 ) storage profiles [ 'a' , 'b' ]",
    "alter zone if exists s . z set ( quorum size 3 , nodes filter '$..*' )",
    "alter zone z set replicas = all",
    "alter zone default rename to y",
    "alter zone z set default",
    "drop zone if exists z",
    "create table s . t ( k int ( 11 ) , b binary varying ( 3 ) ) zone z colocate by ( k )",
    "create table t ( k int , primary key using sorted ( k desc nulls last ) )",
    "create table t ( k timestamp ( 3 ) with local time zone ) storage profile 'p'",
    "create table t ( k int ) colocate by hash ( k ) references p ( k ) with ( min stale rows 5 )",
    "create table t ( k int ) with primary_zone = 'Z' , colocate_by = ( k , \"é\" )",
    'create table t ( k int ) with "template=partitioned,~backups=1,~affinityKey=\'é\',~wrap_key"',
    'create table t ( k int ) with "cache_name=' + "é" * 40 + ',backups=1"',
    "create table t ( k long ) using column options ( partition_by 'k,`é`' , buckets = '3' )",
    "create table t using row options ( ) as ( select 1 )",
    "create table t as select now ( ) at time zone 'UTC' from u colocate by ( k ) with no data",
    "explain plan for select 1",
    "explain mapping for update t set k = 1",
]
STOCK_SYNTAX = [
    "create table t ( k int primary key , v numeric ( 9 , 2 ) [ ] ) with ( fillfactor = 70 )",
    "create table if not exists s . t ( like u , check ( k > 0 ) ) inherits ( p ) tablespace x",
    "create temp table t ( a , b ) as select 'é' , 2 from u where k in ( 1 , 2 ) with no data",
    "create table t partition of p for values from ( 1 ) to ( 2 )",
    "create index on t ( k desc nulls last )",
    "alter table t add v smallint",
    "explain ( costs off ) select 1 for update",
    'select "' + "a" * 70 + '" , "k=1,' + "v" * 70 + '"',
]
NOISE = ["'", '"', "/*", "--", "$$", "U&'\\z'", 'U&"a"', "uescape", "E'\\xff'", "1e", "(", ")", ";"]
GAPS = [" ", "  ", "\n", "\r\n", "\t", " /* ; é */ ", " -- ' \r\n"]

# Whatever could begin new syntax.  Without any of it, an error must be PostgreSQL's own.
MAY_BE_OURS = re.compile(
    r"zone|colocate|profile|using|options|plan|mapping"
    r"|with ([\"'$/-]|U&|E'|\S+ [=/-]|\( (min|stale|[/-]))"
)

# In a failed transaction a statement is parsed, and then refused with this.
PARSED = "25P02"
ERRORS_ABOUT_TEXT = re.compile(r"42...|22...|0A000")

LONG_INPUTS: dict[str, Callable[[int], str]] = {
    "statements": lambda n: 'CREATE TABLE t (k INT(11)) WITH "cache_name=é"; DROP ZONE z;' * n,
    "columns": lambda n: "CREATE TABLE t (" + "é INT(11), " * 5 * n + "k int) ZONE z",
    "key columns": lambda n: "CREATE TABLE t OPTIONS (partition_by '" + "k," * 50 * n + "') AS",
    "empty options": lambda n: 'CREATE TABLE t (k int) WITH "' + ", " * 500 * n + '"',
    "zone options": lambda n: "CREATE ZONE z WITH " + "replicas = 1, " * 5 * n,
    "parentheses": lambda n: "CREATE TABLE t AS SELECT " + "zone colocate (" * 10 * n,
    "quotes": lambda n: "SELECT " + '"a, b", ' * 20 * n,
}


class Parser:
    """A session in which statements are parsed and never run."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.notices: list[str] = []
        connection.on_notice = self.notices.append
        connection.execute("BEGIN; SELECT 1 / 0")

    def parse(self, text: str) -> Result:
        self.notices.clear()
        return self.connection.execute(text, seconds=60)

    def processor_time(self, text: str) -> float:
        """The backend's own, which other load on the machine does not add to."""
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.connection.pid, ctypes.byref(clock)) != 0:
            raise OSError("cannot read the backend's processor time")
        start = time.clock_gettime(clock.value)
        self.parse(text)
        return time.clock_gettime(clock.value) - start


def damage(chance: random.Random, statements: list[str]) -> list[str]:
    tokens = " ; ".join(chance.choices(statements, k=chance.choice([1, 1, 2, 3]))).split(" ")
    for _ in range(chance.randrange(4)):
        place = chance.randrange(len(tokens) + 1)
        donor = chance.choice(statements).split(" ") if chance.random() < 0.8 else NOISE
        start = chance.randrange(len(donor))
        tokens[place : place + chance.randrange(3)] = donor[start : start + chance.randrange(4)]
    return tokens[: chance.randrange(len(tokens) + 1)] if chance.random() < 0.1 else tokens


def lay_out(chance: random.Random, tokens: list[str]) -> str:
    cases = [str.lower, str.upper, str.title]
    words = (chance.choice(cases)(token) if token.isalpha() else token for token in tokens)
    return "".join(word.replace("~", " ") + chance.choice(GAPS) for word in words)


def try_damaged(ours: Parser, stock: Parser, tokens: list[str], text: str) -> str:
    result, expected = ours.parse(text), stock.parse(text)
    if expected.sqlstate in (PARSED, ""):
        if (result, ours.notices) != (expected, stock.notices):
            return f"PostgreSQL accepts it, but: {result} {ours.notices}"
    elif not MAY_BE_OURS.search(" ".join(tokens)):
        if (result, ours.notices) != (expected, stock.notices):
            return f"{result} {ours.notices} in place of {expected} {stock.notices}"
    elif result.sqlstate != PARSED:
        if not ERRORS_ABOUT_TEXT.fullmatch(result.sqlstate) or result.position > len(text) + 1:
            return str(result)
    return ""


def faults(ours: Parser, stock: Parser, seed: int, cases: int) -> Iterator[str]:
    chance = random.Random(seed)
    for _ in range(cases // 10):
        text = lay_out(chance, " ; ".join(chance.choices(NEW_SYNTAX, k=3)).split(" "))
        result = ours.parse(text)
        if result.sqlstate != PARSED or ours.notices:
            yield f"{text!r}: {result} {ours.notices}"

    for _ in range(cases):
        tokens = damage(chance, chance.choice([STOCK_SYNTAX, NEW_SYNTAX + STOCK_SYNTAX]))
        text = lay_out(chance, tokens)
        if fault := try_damaged(ours, stock, tokens, text):
            yield f"{text!r}: {fault}"
        if not ours.connection.is_open():
            return

    # Sixteen times the input would take 256 times as long if the time were quadratic.
    for name, make in LONG_INPUTS.items():
        short, long = (min(ours.processor_time(make(n)) for _ in range(3)) for n in (500, 8000))
        if long > 64 * max(short, 0.002):
            yield f"{name}: {short:.3f} s, and {long:.3f} s for sixteen times as many"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pg-config", default=os.environ.get("PG_CONFIG", "pg_config"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=10000)
    arguments = parser.parse_args()
    isolate_process()

    installation = Installation.find(arguments.pg_config)
    options = ["--nodes=1", "--set=log_min_messages=log", "--set=log_min_error_statement=panic"]
    with scratch_folder() as folder:
        ours = Cluster(installation, folder / "ours", *options)
        stock = Cluster(installation, folder / "stock", *options, "--set=colocate.grammar=off")
        with ours.connect("node1") as first, stock.connect("node1") as second:
            found = list(faults(Parser(first), Parser(second), arguments.seed, arguments.cases))
        found += crashes_in(ours.logs())

    print(*found, f"{len(found)} faults", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
