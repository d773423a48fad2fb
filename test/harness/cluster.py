"""Throwaway clusters, made by colocate-cluster."""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .installation import ROOT, Installation
from .libpq import Connection

TOOL = ROOT / "src/tools/colocate-cluster"
SETTINGS = {"fsync": "off", "shared_buffers": "32MB", "timezone": "UTC", "jit": "off"}
# For "test/run --preload". Between them they have both orders of the hooks, and plans that are
# explained with and without having been measured.
WATCHERS = {
    "auto_explain.log_min_duration": "0",
    "auto_explain.log_nested_statements": "on",
    "auto_explain.log_verbose": "on",
    "compute_query_id": "regress",
    "pg_stat_statements.track": "all",
    "pg_stat_statements.track_planning": "on",
}
PRELOADS = {
    "before": {
        **WATCHERS,
        "shared_preload_libraries": "auto_explain,pg_stat_statements,colocate",
        "auto_explain.log_analyze": "on",
        "auto_explain.log_buffers": "on",
        "auto_explain.log_triggers": "on",
        "auto_explain.log_format": "json",
    },
    "after": {**WATCHERS, "shared_preload_libraries": "colocate,auto_explain,pg_stat_statements"},
}
# The warnings are PostgreSQL's, of damaged memory and of resources that a transaction has leaked.
CRASH = re.compile(
    r"TRAP:|PANIC:|was terminated by signal (?!9:)"
    r"|WARNING: +(detected write past|problem in (alloc set|slab|Generation)"
    r"|.* leak: |leaked hash_seq_search|resource was not closed|snapshot \S+ still active"
    r"|registered snapshots seem|transaction left non-empty)"
)


class SetupError(Exception):
    """The cluster could not be brought into the state that a test needs."""


def isolate_process() -> None:
    """Keep the caller's settings from the servers and clients, and clean up on SIGTERM too."""
    for name in [name for name in os.environ if name.startswith(("PG", "MAKE", "PSQL"))]:
        del os.environ[name]
    os.umask(0o022)
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder that the servers' account can enter, with clusters in it ended after."""
    folder = Path(tempfile.mkdtemp(prefix="colocate-test-"))
    folder.chmod(0o755)
    try:
        yield folder
    finally:
        destroy_clusters(folder)
        shutil.rmtree(folder)


def destroy_clusters(folder: Path) -> None:
    for state in list(folder.rglob("cluster.json")):
        subprocess.run([sys.executable, "-S", TOOL, "destroy", "--dir", state.parent], check=False)


def crashes_in(logs: list[Path]) -> list[str]:
    """The lines of server logs that tell of a leak, or of a crash that no test has caused."""
    return [
        f"{log.parent.name}: {line}"
        for log in logs
        for line in log.read_text(errors="replace").splitlines()
        if CRASH.search(line)
    ]


class Cluster:
    """Three running nodes, or as many as asked for."""

    def __init__(self, installation: Installation, folder: Path, *options: str) -> None:
        self.installation = installation
        self.folder = folder
        settings = [f"--set={name}={value}" for name, value in SETTINGS.items()]
        settings.append("--http-port=0")
        self.tool("start", "--pg-config", installation.pg_config, *settings, *options)
        self.ports: dict[str, int] = json.loads((folder / "cluster.json").read_text())["ports"]
        self.password = (folder / "pgpass").read_text().split()[0].split(":")[-1]

    def tool(self, command: str, *options: str) -> None:
        result = subprocess.run(
            [sys.executable, "-S", str(TOOL), command, "--dir", str(self.folder), *options],
            capture_output=True,
            text=True,
        )
        if result.returncode != 0:
            raise SetupError(result.stderr.strip())

    def uri(self, node: str) -> str:
        return f"postgresql://postgres@127.0.0.1:{self.ports[node]}/postgres"

    def connect(self, node: str, database: str = "postgres", **settings: str) -> Connection:
        options = " ".join(f"-c {name}={value}" for name, value in settings.items())
        return Connection(
            self.installation.libdir,
            f"host=127.0.0.1 port={self.ports[node]} dbname={database} user=postgres "
            f"password={self.password} options='{options}'",
        )

    def environment(self) -> dict[str, str]:
        """The environment in which clients reach the first node."""
        return {
            **os.environ,
            "PGHOST": "127.0.0.1",
            "PGPORT": str(self.ports["node1"]),
            "PGUSER": "postgres",
            "PGPASSFILE": str(self.folder / "pgpass"),
        }

    def logs(self) -> list[Path]:
        return [self.folder / node / "server.log" for node in self.ports]


class FreshClusters:
    """Gives each test the same newly formed cluster. Copying it is quicker than initdb."""

    def __init__(self, installation: Installation, folder: Path) -> None:
        self.installation = installation
        self.folder = folder
        self.cluster: Cluster | None = None
        self.reservations: list[socket.socket] = []

    def original(self) -> Path:
        """The folder of the stopped cluster. Its ports are free for one copy, as ours is ended."""
        original = self.folder / "original"
        if self.cluster is None:
            cluster = Cluster(self.installation, self.folder / "cluster")
            cluster.tool("stop")
            self.reservations = [reserve_port(port) for port in cluster.ports.values()]
            cluster.folder.rename(original)
            self.cluster = cluster
        elif self.cluster.folder.exists():
            self.cluster.tool("destroy")
        return original

    def next(self) -> Cluster:
        original = self.original()
        assert self.cluster is not None
        subprocess.run(["cp", "-a", original, self.cluster.folder], check=True)
        self.cluster.tool("start")
        install_helpers(self.cluster)
        return self.cluster


def reserve_port(port: int) -> socket.socket:
    """While this is open, a server can listen there, but colocate-cluster chooses other ports."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", port))
    return reservation


def install_helpers(cluster: Cluster) -> None:
    script = (ROOT / "test/helpers.sql").read_text()
    for node in cluster.ports:
        with cluster.connect(node) as connection:
            if connection.rows("SELECT FROM pg_namespace WHERE nspname = 'test'"):
                continue
            error = connection.execute(script).error
            if error:
                raise SetupError(f"could not load test/helpers.sql on {node}: {error}")
