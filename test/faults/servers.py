"""Four nodes and an etcd, each on a host of its own."""

from __future__ import annotations

import http.client
import json
import os
import pwd
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from harness.cluster import SETTINGS
from harness.installation import Installation
from harness.libpq import Connection, DatabaseError

from .network import Host, Network

NODES = 4
PATIENCE = 60


class Violation(Exception):
    """The cluster broke a promise."""


def wait_until(obstacle: Callable[[], str | None], goal: str, poll: float = 0.05) -> None:
    """Wait until there is no obstacle. A database error counts as one."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            reason = obstacle()
        except DatabaseError as error:
            reason = str(error)
        if not reason:
            return
        if time.monotonic() > deadline:
            raise Violation(f"waited {PATIENCE} s for {goal}: {reason}")
        time.sleep(poll)


def account() -> pwd.struct_passwd:
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


class Server:
    def __init__(self, host: Host, folder: Path) -> None:
        self.host = host
        self.name = host.name
        self.data = folder / self.name / "data"
        self.log = folder / self.name / "server.log"
        self.command: list[str] = []
        self.process: subprocess.Popen[bytes] | None = None
        self.data.parent.mkdir()
        os.chown(self.data.parent, account().pw_uid, account().pw_gid)

    def spawn(self, command: list[str]) -> subprocess.Popen[bytes]:
        identity = [f"--setuid={account().pw_uid}", f"--setgid={account().pw_gid}"]
        env = {name: value for name, value in os.environ.items() if not name.startswith("ETCD")}
        with self.log.open("a") as log:
            return subprocess.Popen(
                [*self.host.enter, *identity, *command],
                cwd="/",
                env={**env, "HOME": account().pw_dir},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def start(self) -> None:
        self.process = self.spawn(self.command)

    def pause(self) -> None:
        self.host.signal_all(signal.SIGSTOP)

    def resume(self) -> None:
        self.host.signal_all(signal.SIGCONT)

    def kill(self) -> None:
        # Paused first, no process gets to react to another's death.
        self.pause()
        self.host.signal_all(signal.SIGKILL)
        if self.process:
            self.process.wait()
        wait_until(lambda: " ".join(map(str, self.host.processes())), "killed processes to end")


class Etcd(Server):
    def __init__(self, network: Network, folder: Path) -> None:
        super().__init__(network.add_host("etcd", 2379), folder)
        self.url = f"http://{self.host.address}:{self.host.port}"
        self.command = ["etcd", f"--data-dir={self.data}", "--logger=zap"]
        self.command += [f"--listen-client-urls={self.url}", f"--advertise-client-urls={self.url}"]

    def obstacle(self) -> str | None:
        connection = http.client.HTTPConnection(self.host.address, self.host.port, timeout=5)
        try:
            connection.request("GET", "/health")
            return None if connection.getresponse().status == 200 else "etcd is not healthy"
        except (OSError, http.client.HTTPException) as error:
            return f"etcd: {error}"
        finally:
            connection.close()


class Node(Server):
    def __init__(
        self, host: Host, folder: Path, installation: Installation, settings: dict[str, str]
    ) -> None:
        super().__init__(host, folder)
        self.installation = installation
        self.conninfo = f"host={host.address} port={host.port} dbname=postgres user=postgres"
        self.command = [str(installation.bindir / "postgres"), "-D", str(self.data)]
        settings = {**settings, "listen_addresses": host.address, "port": str(host.port)}
        self.command += [f"--{name}={value}" for name, value in settings.items()]

    def initialize(self) -> None:
        initdb = [str(self.installation.bindir / "initdb"), "-D", str(self.data), "--no-sync"]
        initdb += ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        if self.spawn(initdb).wait() != 0:
            raise RuntimeError(f"initdb failed:\n{self.log.read_text()}")
        # Nothing but the test can reach these addresses.
        (self.data / "pg_hba.conf").write_text("host all all 10.0.0.0/16 trust\n")

    def connect(self) -> Connection:
        options = f"connect_timeout={PATIENCE} sslmode=disable gssencmode=disable"
        return Connection(self.installation.libdir, f"{self.conninfo} {options}")

    def values(self, sql: str) -> list[str]:
        """The rows of a statement in a new session, each as one string."""
        with self.connect() as connection:
            return [" ".join(map(str, row)) for row in connection.rows(sql)]


class Cluster:
    def __init__(self, installation: Installation, folder: Path, lease: int) -> None:
        self.lease = lease
        self.network = Network()
        self.etcd = Etcd(self.network, folder)
        settings = {
            **SETTINGS,
            "shared_preload_libraries": "colocate",
            "max_connections": "200",
            "max_prepared_transactions": "200",
            "unix_socket_directories": "",
            # A killed server would leave the default kind behind in /dev/shm.
            "dynamic_shared_memory_type": "mmap",
            "colocate.etcd_endpoints": self.etcd.url,
            "colocate.lease_timeout": f"{lease}s",
            "colocate.node_timeout": f"{lease}s",
        }
        hosts = [self.network.add_host(f"node{i + 1}", 5432) for i in range(NODES)]
        self.nodes = [Node(host, folder, installation, settings) for host in hosts]
        self.servers: list[Server] = [*self.nodes, self.etcd]

    def start(self) -> None:
        self.etcd.start()
        for node in self.nodes:
            node.initialize()
            node.start()
        wait_until(self.etcd.obstacle, "etcd to start")
        wait_until(lambda: self.first_answer("SELECT WHERE false"), "the nodes to start")

        first, *others = self.nodes
        first.values("CREATE EXTENSION colocate")
        first.values(f"SELECT colocate.init_cluster('faults', '{first.name}', '{first.conninfo}')")
        for node in others:
            first.values(f"SELECT colocate.add_node('{node.name}', '{node.conninfo}')")
        wait_until(self.obstacle, "the cluster to form")
        for node in self.nodes:
            attributes = json.dumps({"name": node.name})
            first.values(f"SELECT colocate.set_node_attributes('{node.name}', '{attributes}')")

    def first_answer(self, sql: str) -> str | None:
        """What the first node to have any rows says."""
        for node in self.nodes:
            if rows := node.values(sql):
                return f"{node.name} has {'; '.join(rows[:10])}"
        return None

    def obstacle(self) -> str | None:
        """What keeps the cluster from being whole, in any node's view."""
        return self.etcd.obstacle() or self.first_answer(
            """SELECT name, state FROM colocate.nodes WHERE state <> 'up'
               UNION ALL
               SELECT concat_ws(' ', zone, partition, node), state
               FROM colocate.placements WHERE state <> 'in_sync'"""
        )
