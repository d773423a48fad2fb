"""The databases that are compared, and how each is told where a table's rows belong."""

from __future__ import annotations

import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from harness.installation import Installation
from harness.libpq import Connection


@dataclass(frozen=True)
class Table:
    name: str
    columns: str
    key: str | None  # None for a copy on every node
    rows: str = ""  # a query that fills it
    replicas: int = 1  # 0 for an ordinary local table
    parent: str = ""  # for a chain
    indexes: tuple[str, ...] = ()  # what follows the table's name in CREATE INDEX


@dataclass
class System:
    """One plain PostgreSQL."""

    name: str
    installation: Installation
    conninfo: str
    partitions: int = 25
    tables: set[str] = field(default_factory=set)

    def connect(self) -> Connection:
        return Connection(self.installation.libdir, self.conninfo)

    def program(self, name: str, *arguments: str | Path) -> str:
        command = [self.installation.bindir / name, *arguments, self.conninfo]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            raise RuntimeError(f"{name} failed on {self.name}: {result.stderr.strip()}")
        return result.stdout

    def distribution(self, table: Table) -> list[str]:
        """The statements that spread a new, empty table."""
        return []

    def create(self, table: Table) -> None:
        if table.name in self.tables:
            return
        self.tables.add(table.name)
        with self.connect() as db:
            db.rows(f"DROP TABLE IF EXISTS {table.name}")
            db.rows(f"CREATE TABLE {table.name} ({table.columns})")
            for statement in self.distribution(table) if table.replicas else []:
                db.rows(statement)
            for index in table.indexes:
                db.rows(f"CREATE INDEX ON {table.name} {index}")
            if table.rows:
                db.rows(f"INSERT INTO {table.name} {table.rows}")
                db.rows(f"VACUUM ANALYZE {table.name}")


class Colocate(System):
    def distribution(self, table: Table) -> list[str]:
        replicas = table.replicas if table.key else "ALL"
        zone = f"replicas_{replicas}".lower()
        key = f", colocate_by => '{{{table.key}}}'" if table.key else ""
        if table.parent:
            key += f", parent => '{table.parent}'"
        return [
            f"CREATE ZONE IF NOT EXISTS {zone} "
            f"WITH PARTITIONS = {self.partitions}, REPLICAS = {replicas}",
            f"SELECT colocate.distribute('{table.name}', zone => '{zone}'{key})",
        ]


class Citus(System):
    def distribution(self, table: Table) -> list[str]:
        if table.key is None:
            return [f"SELECT create_reference_table('{table.name}')"]
        return [
            f"SET citus.shard_count = {self.partitions}",
            f"SET citus.shard_replication_factor = {table.replicas}",
            f"SELECT create_distributed_table('{table.name}', '{table.key}')",
        ]

    def connect(self) -> Connection:
        db = super().connect()
        db.rows("ALTER ROLE CURRENT_USER SET citus.enable_repartition_joins = on")
        db.rows("SET citus.enable_repartition_joins = on")
        return db


def describe_machine() -> str:
    models = [
        line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line
    ]
    model = models[0].split(": ")[1] if models else "unknown processor"
    return f"{os.cpu_count()} cores of {model}, load {os.getloadavg()[0]:.1f} at the start"
