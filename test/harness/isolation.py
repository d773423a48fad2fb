"""Runs an isolation spec with sessions on several nodes.

PostgreSQL's isolationtester knows one server, so it can neither place a session nor see that a
step waits for a lock on another node.
"""

from __future__ import annotations

import os
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from .cluster import Cluster
from .libpq import Connection, Result
from .spec import Spec, SpecError, Step

STEP_TIMEOUT = 120
POLL_INTERVAL = 0.02
# A prepared transaction usually holds its locks only while its commit is on the way.
PREPARED_PATIENCE = 2

ACTIVITY = """
    SELECT pid, client_port, pg_blocking_pids(pid), wait_event_type FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND state = 'active' AND pid <> pg_backend_pid()
"""


def outgoing_ports(pid: int) -> set[tuple[int, int]]:
    """The local and remote port of each TCP connection of a process, its links among them."""
    sockets = set()
    with suppress(FileNotFoundError, ProcessLookupError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                sockets.add(os.readlink(descriptor))
    table = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    return {
        (int(row[1][-4:], 16), int(row[2][-4:], 16))
        for row in table
        if f"socket:[{row[9]}]" in sockets
    }


def format_result(result: Result) -> str:
    if result.error:
        return f"ERROR:  {result.error}\n"
    if result.columns is None:
        return ""
    table = [result.columns, *([value or "" for value in row] for row in result.rows)]
    widths = [max(map(len, column)) for column in zip(*table)]
    lines = ["|".join(map(str.ljust, row, widths)).rstrip() for row in table]
    lines.insert(1, "+".join("-" * width for width in widths))
    count = len(result.rows)
    return "\n".join(lines) + f"\n({count} row{'' if count == 1 else 's'})\n\n"


class Runner:
    def __init__(self, cluster: Cluster, spec: Spec) -> None:
        self.cluster = cluster
        self.spec = spec
        self.output: list[str] = []
        self.sessions: dict[str, Connection] = {}
        self.monitors: dict[str, Connection] = {}
        # By session: the step that has not ended, and whether it is marked (*).
        self.waiting: dict[str, tuple[Step, bool]] = {}

    def run(self) -> None:
        with ExitStack() as stack:
            for node in self.cluster.ports:
                self.monitors[node] = stack.enter_context(self.cluster.connect(node))
            for session in self.spec.sessions:
                if session.node not in self.cluster.ports:
                    raise SpecError(f'there is no node "{session.node}"')
                self.sessions[session.name] = stack.enter_context(
                    self.open_session(session.name, session.node)
                )
            for permutation in self.spec.permutations:
                self.run_permutation(permutation)

    def open_session(self, name: str, node: str) -> Connection:
        connection = self.cluster.connect(node)
        connection.on_notice = lambda message: self.output.append(f"{name}: {message}")
        return connection

    def run_permutation(self, permutation: list[tuple[Step, bool]]) -> None:
        names = " ".join(step.name for step, _ in permutation)
        self.output.append(("\n" if self.output else "") + f"starting permutation: {names}\n")
        for sql in self.spec.setups:
            self.prepare(self.monitors["node1"], sql)
        for session in self.spec.sessions:
            self.prepare(self.sessions[session.name], session.setup)
        for step, marked in permutation:
            self.run_step(step, marked)
        for name in list(self.waiting):
            self.finish(name)
        for session in self.spec.sessions:
            self.prepare(self.sessions[session.name], session.teardown)
        self.prepare(self.monitors["node1"], self.spec.teardown)

    def prepare(self, connection: Connection, sql: str) -> None:
        if sql.strip():
            result = connection.execute(sql, STEP_TIMEOUT)
            if result.error:
                raise SpecError(f"setup or teardown failed: {result.error}")
            self.output.append(format_result(result))

    def run_step(self, step: Step, marked: bool) -> None:
        if step.session in self.waiting:
            self.finish(step.session)
        earlier = [name for name, (_, is_marked) in self.waiting.items() if not is_marked]
        connection = self.sessions[step.session]
        connection.send(step.sql)
        if marked or not self.ends_unblocked(step):
            self.output.append(f"step {step.name}: {step.sql} <waiting ...>\n")
            self.waiting[step.session] = (step, marked)
        else:
            self.output.append(f"step {step.name}: {step.sql}\n")
            self.output.extend(map(format_result, connection.results))
        if not marked:
            for name in earlier:
                if self.ends_unblocked(self.waiting[name][0]):
                    self.finish(name)

    def finish(self, session: str) -> None:
        step, _ = self.waiting.pop(session)
        connection = self.sessions[session]
        if not connection.wait(STEP_TIMEOUT):
            raise SpecError(f"step {step.name} did not end in {STEP_TIMEOUT} s")
        self.output.append(f"step {step.name}: <... completed>\n")
        self.output.extend(map(format_result, connection.results))

    def ends_unblocked(self, step: Step) -> bool:
        """Wait until the step has ended (true) or stands behind a lock on some node."""
        connection = self.sessions[step.session]
        start = time.monotonic()
        sightings = 0
        while not connection.wait(POLL_INTERVAL):
            waited = time.monotonic() - start
            if waited > STEP_TIMEOUT:
                raise SpecError(f"step {step.name} did not end in {STEP_TIMEOUT} s")
            # The nodes are asked one after another, so a single look may mix two moments.
            blocked = self.is_blocked(connection.pid, waited > PREPARED_PATIENCE)
            sightings = sightings + 1 if blocked else 0
            if sightings == 2:
                return False
        return True

    def is_blocked(self, pid: int, count_prepared: bool) -> bool:
        """Whether a session or one of its links awaits a lock, while no backend is working."""
        links = outgoing_ports(pid)
        blocked = False
        for node, monitor in self.monitors.items():
            for backend, port, blockers, wait_type in monitor.rows(ACTIVITY):
                if wait_type in (None, "IO", "LWLock"):
                    return False
                ours = backend == str(pid) or (int(port or 0), self.cluster.ports[node]) in links
                if ours and blockers != "{}" and (blockers != "{0}" or count_prepared):
                    blocked = True
        return blocked
