"""Three nodes on loopback, and perhaps an etcd, which reach each other only through the relay."""

from __future__ import annotations

import os
import secrets
import signal
import subprocess
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faults.servers import PATIENCE, account, wait_until
from harness.cluster import SETTINGS, reserve_port
from harness.installation import Installation
from harness.libpq import Connection, DatabaseError

from .relay import ETCD, NODES, Pair, Relay, host

LEASE = 2
POLL = 0.2
PLAIN = "dbname=postgres user=postgres sslmode=disable gssencmode=disable"


def as_server(**variables: str) -> dict[str, Any]:
    """What subprocess needs to run a program under the servers' account."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("ETCD")}
    # etcd's gateway would reach etcd itself through a proxy.
    env |= {"no_proxy": "*", "NO_PROXY": "*", **variables}
    options: dict[str, Any] = {"cwd": "/", "env": env}
    if os.geteuid() == 0:
        env["HOME"] = account().pw_dir
        options |= {"user": account().pw_uid, "group": account().pw_gid, "extra_groups": []}
    return options


def make_folder(folder: Path) -> None:
    folder.mkdir(parents=True)
    if os.geteuid() == 0:
        os.chown(folder, account().pw_uid, account().pw_gid)


def children(parent: int) -> list[int]:
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int((entry / "stat").read_text().rpartition(")")[2].split()[1]) == parent:
                found.append(int(entry.name))
    return found


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@dataclass(frozen=True)
class Template:
    """A new data folder, of which every node gets a copy."""

    installation: Installation
    data: Path
    password: str

    @classmethod
    def make(cls, installation: Installation, folder: Path) -> Template:
        template = cls(installation, folder / "data", secrets.token_hex(16))
        make_folder(folder)
        initdb = [str(installation.bindir / "initdb"), "-D", str(template.data), "--no-sync"]
        initdb += ["--username=postgres", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
        script = 'echo "$PASSWORD" | "$@" --pwfile=/dev/stdin --wal-segsize=1 >/dev/null'
        options = as_server(PASSWORD=template.password)
        subprocess.run(["sh", "-c", script, "sh", *initdb], check=True, **options)
        # Copying and deleting files is most of what a cluster costs.
        subprocess.run(
            [installation.bindir / "postgres", "--single", "-F", "-D", template.data, "postgres"],
            input=b"UPDATE pg_database SET datistemplate = false\n"
            b"DROP DATABASE template0\nDROP DATABASE template1\n",
            capture_output=True,
            check=True,
            **as_server(),
        )
        # Links prove the secret in any case, and there are too many to hash a password for each.
        (template.data / "pg_hba.conf").write_text(
            "host all postgres 127.0.0.0/8 scram-sha-256\nhost all all 127.0.0.0/8 trust\n"
        )
        return template


class Server:
    def __init__(self, folder: Path) -> None:
        make_folder(folder)
        self.data = folder / "data"
        self.log = folder / "server.log"
        self.reservations = [reserve_port(0), reserve_port(0)]
        self.port, self.second_port = (each.getsockname()[1] for each in self.reservations)
        self.command: list[str] = []
        self.variables: dict[str, str] = {}
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if not self.process:
            with self.log.open("a") as log:
                options = as_server(**self.variables)
                options["stdin"] = subprocess.DEVNULL
                self.process = subprocess.Popen(self.command, stdout=log, stderr=log, **options)

    def kill(self) -> None:
        if not self.process:
            return
        # Paused first, no process forks, or gets to react to another's death.
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        pids = children(self.process.pid)
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in pids:
                os.kill(pid, number)
        wait_until(lambda: " ".join(str(pid) for pid in pids if is_running(pid)), "a kill")
        self.stop(signal.SIGKILL)

        # Should the server never start again, its segment of shared memory would stay for good.
        segment = (self.data / "postmaster.pid").read_text().splitlines()[6].split()[1]
        subprocess.run(["ipcrm", "--shmem-id", segment], check=True)

    def stop(self, number: signal.Signals) -> None:
        if self.process:
            self.process.send_signal(number)
            self.process.send_signal(signal.SIGCONT)
            self.process.wait()
        self.process = None


class Cluster:
    def __init__(self, template: Template, folder: Path, has_etcd: bool) -> None:
        self.template = template
        self.has_etcd = has_etcd
        self.nodes = {node: Server(folder / f"node{node}") for node in NODES}
        self.etcd = Server(folder / "etcd")
        ports = {node: server.port for node, server in self.nodes.items()}
        self.relay = Relay({**ports, ETCD: self.etcd.port})
        self.connections: dict[int, Connection] = {}

    def start_etcd(self) -> None:
        etcd = self.etcd
        url, peer = (f"http://127.0.0.1:{port}" for port in (etcd.port, etcd.second_port))
        etcd.command = ["etcd", f"--data-dir={etcd.data}", "--logger=zap"]
        etcd.command += [f"--listen-client-urls={url}", f"--advertise-client-urls={url}"]
        etcd.command += [f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"]
        etcd.command += [f"--initial-cluster=default={peer}"]
        # A busy disk would cost every node its lease, and no case kills etcd.
        etcd.command.append("--unsafe-no-fsync")
        etcd.start()

    def start_node(self, node: int) -> None:
        server = self.nodes[node]
        port = self.relay.caller_ports[node]
        settings = {
            **SETTINGS,
            "shared_buffers": "16MB",
            "shared_preload_libraries": "colocate",
            "max_prepared_transactions": "100",
            "autovacuum": "off",
            "listen_addresses": "127.0.0.1",
            "port": str(server.port),
            "unix_socket_directories": "",
            # A killed server would leave the default kind behind in /dev/shm.
            "dynamic_shared_memory_type": "mmap",
            "colocate.etcd_endpoints": f"http://{host(ETCD)}:{port}" if self.has_etcd else "",
            "colocate.lease_timeout": f"{LEASE}s",
            "colocate.node_timeout": f"{LEASE}s",
        }
        subprocess.run(["cp", "-a", self.template.data, server.data], check=True)
        server.variables = {"PGPORT": str(port)}
        server.command = [str(self.template.installation.bindir / "postgres"), f"-D{server.data}"]
        server.command += [f"--{name}={value}" for name, value in settings.items()]
        server.start()

    def start(self) -> None:
        if self.has_etcd:
            self.start_etcd()
        for node in NODES:
            self.start_node(node)
        wait_until(lambda: self.first_answer("SELECT WHERE false"), "the nodes to start")
        self.values(1, "CREATE EXTENSION colocate")
        for node in NODES:
            call = "init_cluster('sweep', " if node == 1 else "add_node("
            address = f"host={host(node)} {PLAIN} password={self.template.password}"
            self.insist(
                f"""SELECT colocate.{call}'node{node}', '{address}')
                    WHERE NOT EXISTS (SELECT FROM colocate.member
                                      WHERE name = 'node{node}' AND conninfo <> '')"""
            )
        for node in NODES:
            self.insist(f"""SELECT colocate.set_node_attributes('node{node}', '{{"n": {node}}}')""")

    def stop(self) -> None:
        for server in self.nodes.values():
            server.stop(signal.SIGQUIT)
        self.etcd.stop(signal.SIGKILL)
        self.relay.close()
        while self.connections:
            self.connections.popitem()[1].close()

    def kill(self, nodes: Collection[int]) -> None:
        """All at one moment, as far as any other server can tell."""
        cuts = self.relay.cuts
        self.relay.cut(cuts | {Pair((node, other)) for node in nodes for other in (*NODES, ETCD)})
        for node in nodes:
            self.nodes[node].kill()
        self.relay.sever(lambda channel: channel.caller in nodes or channel.callee in nodes)
        self.relay.cut(cuts)

    def heal(self) -> None:
        self.relay.cut([])
        for server in self.nodes.values():
            server.start()

    def logs(self) -> list[Path]:
        return [server.log for server in self.nodes.values()]

    def connect(self, node: int) -> Connection:
        return Connection(
            self.template.installation.libdir,
            f"host=127.0.0.1 port={self.nodes[node].port} {PLAIN} "
            f"password={self.template.password} connect_timeout={PATIENCE}",
        )

    def values(self, node: int, sql: str) -> list[str]:
        """The rows of a statement, each as one string. Only for the main thread."""
        connection = self.connections.pop(node, None) or self.connect(node)
        try:
            result = connection.execute(sql, PATIENCE)
        except DatabaseError:
            connection.close()
            raise
        if connection.is_open():
            self.connections[node] = connection
        else:
            connection.close()
        if result.error:
            raise DatabaseError(f"node{node} gave {result.sqlstate}: {result.error}")
        return [" ".join(map(str, row)) for row in result.rows]

    def insist(self, sql: str, node: int = 1) -> list[str]:
        """As values(), but tries again, since a busy machine can get a node fenced at any time."""
        rows: list[str] = []
        wait_until(lambda: rows.extend(self.values(node, sql)), " ".join(sql.split())[:50], POLL)
        return rows

    def first_answer(self, sql: str, nodes: Collection[int] = NODES) -> str | None:
        """What the first node to have any rows says."""
        for node in nodes:
            if rows := self.values(node, sql):
                return f"node{node} has {'; '.join(rows[:10])}"
        return None

    def obstacle(self) -> str | None:
        """What keeps the cluster from being whole and at rest, in any node's view."""
        for sql in (
            "SELECT * FROM colocate.placements WHERE state <> 'in_sync'",
            "SELECT name, state FROM colocate.nodes WHERE state <> 'up'",
            "SELECT * FROM colocate.moves",
        ):
            if reason := self.first_answer(sql):
                return reason
        return None
