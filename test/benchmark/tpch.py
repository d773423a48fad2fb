"""TPC-H at scale 0.1, from the generator and queries of a kit that is kept elsewhere."""

from __future__ import annotations

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .systems import System, Table
from .workloads import Workload

SCALE = "0.1"

# Each table's colocation key, primary key and other indexes.
LAYOUT: dict[str, tuple[str | None, str, list[str]]] = {
    "nation": (None, "n_nationkey", []),
    "region": (None, "r_regionkey", []),
    "part": ("p_partkey", "p_partkey", []),
    "partsupp": ("ps_partkey", "ps_partkey, ps_suppkey", []),
    "supplier": ("s_suppkey", "s_suppkey", []),
    "customer": ("c_custkey", "c_custkey", []),
    "orders": ("o_orderkey", "o_orderkey", ["o_custkey"]),
    "lineitem": ("l_orderkey", "l_orderkey, l_linenumber", ["l_partkey, l_suppkey"]),
}


def generate(kit: Path, folder: Path, program: str, *arguments: str) -> str:
    environment = {**os.environ, "DSS_PATH": str(folder), "DSS_QUERY": str(kit / "queries")}
    command = [str(kit / program), "-s", SCALE, *arguments]
    return subprocess.check_output(command, cwd=kit, env=environment, text=True)


@dataclass
class Query(Workload):
    kit: Path = Path()

    def prepare(self, system: System, folder: Path) -> None:
        if not (folder / "lineitem.tbl").exists():
            generate(self.kit, folder, "dbgen", "-q", "-f")
        for table in self.tables:
            if table.name not in system.tables:
                system.create(table)
                load(system, table.name, folder / f"{table.name}.tbl")


def load(system: System, name: str, rows: Path) -> None:
    rows.write_text(rows.read_text().replace("|\n", "\n"))
    system.program("psql", "-Xc", f"\\copy {name} FROM {rows} (DELIMITER '|')")
    with system.connect() as db:
        for columns in LAYOUT[name][2]:
            db.rows(f"CREATE INDEX ON {name} ({columns})")
        db.rows(f"VACUUM ANALYZE {name}")


def as_one_statement(text: str) -> str:
    """The query without comments, and with the view that one of them creates as a CTE."""
    text = re.sub(r"--.*|limit -1;|(?<=day) \(3\)", "", text)
    text = re.sub(r";\s*limit", " limit", text)
    statements = [part for part in text.split(";") if part.strip()]
    if len(statements) == 1:
        return statements[0]
    name, definition = re.split(r"\bas\b", statements[0].replace("create view", ""), maxsplit=1)
    return f"WITH {name} AS NOT MATERIALIZED ({definition}) {statements[1]}"


def workloads(kit: Path) -> list[Workload]:
    """The kit is the folder with dss.ddl, queries/, and dbgen and qgen built for PostgreSQL."""
    tables = []
    for name, columns in re.findall(
        r"CREATE TABLE (\w+)\s*\((.*?)\);", (kit / "dss.ddl").read_text(), re.S
    ):
        key, primary_key, _ = LAYOUT[name.lower()]
        tables.append(Table(name.lower(), f"{columns}, PRIMARY KEY ({primary_key})", key))
    return [
        Query(
            f"TPC-H {n}",
            tables,
            as_one_statement(generate(kit, kit, "qgen", "-d", str(n))),
            kit=kit,
        )
        for n in range(1, 23)
    ]
