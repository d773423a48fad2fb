#!/usr/bin/env python3
"""Run the clients of test/applications on a cluster and on plain PostgreSQL, and compare."""

from __future__ import annotations

import argparse
import difflib
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from harness.cluster import Cluster, crashes_in, isolate_process, scratch_folder
from harness.installation import ROOT, Installation
from harness.suites import SKIP_STATUS, Failed

FOLDER = ROOT / "test/applications"
# The distribution's own Python has the distribution's packages, which another on PATH may lack.
PYTHON = "/usr/bin/python3"
JDBC = "/usr/share/java/postgresql.jar"
NODE_MODULES = ROOT / "build/node_modules"
EMPTY = "DROP SCHEMA IF EXISTS public, shop CASCADE; CREATE SCHEMA public; "
EMPTY += "GRANT USAGE ON SCHEMA public TO PUBLIC"
USER_TABLES = """
SELECT c.oid::regclass, amname FROM pg_class c JOIN pg_am a ON a.oid = relam
WHERE relkind = 'r' AND relnamespace::regnamespace::text IN ('public', 'shop')
    AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND deptype = 'e')
"""


@dataclass(frozen=True)
class Client:
    file: str
    modules: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    extension: str = ""

    def command(self) -> list[str]:
        runners = {
            ".java": ["java", "-XX:TieredStopAtLevel=1", "-cp", JDBC],
            ".js": ["node"],
            ".py": [PYTHON, "-B"],
            ".rb": ["ruby"],
        }
        return [*runners[Path(self.file).suffix], str(FOLDER / self.file)]

    def has_module(self, name: str) -> bool:
        if self.file.endswith(".js"):
            return (NODE_MODULES / name).exists()
        is_ruby = self.file.endswith(".rb")
        code = ["-e", f"require '{name}'"] if is_ruby else ["-c", f"import {name}"]
        return not subprocess.run([self.command()[0], *code], capture_output=True).returncode

    def missing(self, installation: Installation) -> list[str]:
        lacking = [name for name in (self.command()[0], *self.programs) if not shutil.which(name)]
        if self.file.endswith(".java") and not Path(JDBC).exists():
            lacking.append(JDBC)
        if self.extension and not installation.has_extension(self.extension):
            lacking.append(self.extension)
        return lacking or [name for name in self.modules if not self.has_module(name)]


CLIENTS = {
    "pgbench": Client("pgbench_client.py"),
    "psycopg": Client("psycopg_client.py", ("psycopg",)),
    "jdbc": Client("JdbcClient.java", programs=("javac",)),
    "sqlalchemy": Client("sqlalchemy_client.py", ("sqlalchemy", "psycopg2")),
    "django": Client("django_client.py", ("django", "psycopg2")),
    "pgbouncer": Client("pgbouncer_client.py", ("psycopg",), ("pgbouncer",)),
    "partman": Client("partman_client.py", ("psycopg",), extension="pg_partman"),
    "activerecord": Client("activerecord_client.rb", ("active_record", "pg")),
    "pg-boss": Client("pgboss_client.js", ("pg-boss",)),
    "graphile": Client("graphile_client.js", ("graphile-worker",)),
}


def transcript(client: Client, servers: Cluster) -> list[str]:
    """What the client prints. One server stands for all three nodes."""
    with servers.connect("node1") as connection:
        connection.rows(EMPTY)
    distributed = len(servers.ports) > 1
    environment = {
        **servers.environment(),
        "NODE_PATH": str(NODE_MODULES),
        "PGDATABASE": "postgres",
        "PGPASSWORD": servers.password,
        "PORTS": " ".join(map(str, [*servers.ports.values()] * (1 if distributed else 3))),
        "DISTRIBUTED": "yes" if distributed else "",
    }
    # The sanitizers are for the servers.
    environment.pop("LD_PRELOAD", None)
    result = subprocess.run(client.command(), env=environment, capture_output=True, text=True)
    if result.returncode != 0:
        where = "the cluster" if distributed else "plain PostgreSQL"
        raise Failed(f"on {where}:\n{result.stdout[-1000:]}{result.stderr}")
    return result.stdout.splitlines()


def compare(client: Client, plain: Cluster, cluster: Cluster) -> None:
    expected, actual = transcript(client, plain), transcript(client, cluster)
    if actual != expected or not actual:
        difference = difflib.unified_diff(expected, actual, "plain", "cluster", lineterm="")
        raise Failed("\n".join(difference) or "it printed nothing")
    with cluster.connect("node3") as connection:
        tables = connection.rows(USER_TABLES)
        if {method for _, method in tables} != {"colocate"}:
            raise Failed(f"not all of its tables were distributed: {tables}")
        faults = connection.rows("SELECT * FROM colocate.verify()")
        if faults:
            raise Failed(f"colocate.verify() found {faults}")


def run(installation: Installation, clients: dict[str, Client]) -> bool:
    passed = True
    with scratch_folder() as folder:
        stock = ("--nodes=1", "--no-join", "--set=shared_preload_libraries=")
        plain = Cluster(installation, folder / "plain", *stock)
        cluster = Cluster(installation, folder / "cluster")
        with cluster.connect("node1") as connection:
            connection.rows("CREATE ZONE app WITH PARTITIONS = 6, REPLICAS = 2")
            connection.rows("ALTER DATABASE postgres SET colocate.default_zone = app")
        for name, client in clients.items():
            try:
                compare(client, plain, cluster)
                print(f"{name}: same")
            except Failed as reason:
                print(f"{name}: FAILED\n{reason}")
                passed = False
        for crash in crashes_in(cluster.logs()):
            print(crash)
            passed = False
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pg-config", default=os.environ.get("PG_CONFIG", "pg_config"))
    parser.add_argument("--only", action="append", choices=CLIENTS, help="may be repeated")
    arguments = parser.parse_args()
    isolate_process()
    installation = Installation.find(arguments.pg_config)
    # Debian has pgbouncer in /usr/sbin, which is not on an ordinary user's PATH.
    os.environ["PATH"] = f"{installation.bindir}:{os.environ['PATH']}:/usr/sbin"

    missing = {name: CLIENTS[name].missing(installation) for name in arguments.only or CLIENTS}
    if not run(installation, {name: CLIENTS[name] for name in missing if not missing[name]}):
        return 1
    for name in filter(missing.get, missing):
        print(f"{name}: skipped for lack of {', '.join(missing[name])}")
    if any(missing.values()):
        groups = "applications pooler extensions queues"
        print(f'"src/tools/require-packages {groups}" installs what is missing')
        return SKIP_STATUS
    return 0


if __name__ == "__main__":
    sys.exit(main())
