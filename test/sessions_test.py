#!/usr/bin/env python3
"""Three nodes serve more sessions than any of them has connection slots.

All sessions use every node at the same moment, in several ways. Then a few of them stay busy.
No login and no statement may fail, and the busy ones must keep their links.
"""

from __future__ import annotations

import argparse
import os
import random
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from harness.cluster import Cluster, crashes_in, isolate_process, scratch_folder
from harness.installation import Installation
from harness.libpq import Connection, DatabaseError

KEYS = 60
ROUNDS = 40
SCHEMA = f"""
    CREATE ZONE z WITH PARTITIONS = 6;
    CREATE TABLE t (k int PRIMARY KEY, v int) ZONE z;
    CREATE TABLE log (k int) COLOCATE BY (k) ZONE z;
    INSERT INTO t SELECT k, {KEYS} + 1 - k FROM generate_series(1, {KEYS}) k;
    GRANT ALL ON t, log TO PUBLIC"""
COUNT = "SELECT count(*) FROM t"
SHUFFLE = "SELECT count(*) FROM t a JOIN t b ON a.v = b.k"


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise DatabaseError(f"{what}: {found}, and not {wanted}")


def read(session: Connection) -> None:
    expect("a count", session.rows(COUNT), [(str(KEYS),)])


def write(session: Connection) -> None:
    """It has a slot on one node while it waits for one on the next, in any order."""
    session.rows("BEGIN")
    for key in random.Random(session.pid).sample(range(1, KEYS + 1), 10):
        session.rows(f"INSERT INTO log VALUES ({key})")
    session.rows("COMMIT")


def shuffle(session: Connection) -> None:
    rows = session.rows(f"SET colocate.shuffle = always; {SHUFFLE}")
    expect("a shuffle's count", rows, [(str(KEYS),)])


def keep_reading(session: Connection) -> None:
    for _ in range(ROUNDS):
        read(session)


def at_once(title: str, work: Callable[[Connection], None], sessions: list[Connection]) -> None:
    start = time.monotonic()
    with ThreadPoolExecutor(len(sessions)) as pool:
        list(pool.map(work, sessions))
    print(f"{len(sessions)} sessions {title}: {time.monotonic() - start:.1f} s", flush=True)


def logins(cluster: Cluster) -> int:
    """Of sessions' links, so far."""
    return sum(
        "connection authorized: user=colocate" in line and "background" not in line
        for log in cluster.logs()
        for line in log.read_text().splitlines()
    )


def stay_busy(cluster: Cluster, sessions: list[Connection]) -> None:
    """They go in step, so that none is idle because it has finished early."""
    for _ in range(10):
        before = logins(cluster)
        for _ in range(ROUNDS):
            for session in sessions:
                session.send(COUNT)
            for session in sessions:
                expect("a count", session.result(COUNT).rows, [(str(KEYS),)])
        opened = logins(cluster) - before
        print(f"{len(sessions)} sessions read {ROUNDS} times each, and open {opened} links")
        if opened == 0:
            return
    raise DatabaseError("the busy sessions keep opening links")


def run(cluster: Cluster, user: str, count: int, busy: int) -> None:
    nodes = list(cluster.ports)
    with cluster.connect("node1") as admin:
        admin.rows(SCHEMA)
        admin.rows(f"CREATE ROLE app LOGIN PASSWORD '{cluster.password}'")
        admin.rows("SET colocate.shuffle = always")
        expect("Exchanges", str(admin.rows(f"EXPLAIN {SHUFFLE}")).count("(Exchange)"), 2)

    with ExitStack() as stack:
        sessions = []

        # The later clients find their slots taken by the links of the earlier ones.
        for number in range(count):
            uri = cluster.uri(nodes[number % len(nodes)])
            uri = uri.replace("postgres@", f"{user}:{cluster.password}@")
            sessions.append(stack.enter_context(Connection(cluster.installation.libdir, uri)))
            read(sessions[-1])
        at_once("read", read, sessions)
        at_once("write", write, sessions)
        at_once("shuffle", shuffle, sessions)
        expect("rows written", sessions[0].rows("SELECT count(*) FROM log"), [(str(10 * count),)])

        stay_busy(cluster, sessions[:busy])
        at_once("of one node read on", keep_reading, sessions[:: len(nodes)][:busy])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pg-config", default=os.environ.get("PG_CONFIG", "pg_config"))
    parser.add_argument("--build", type=Path, help="test this build, not the installed extension")
    parser.add_argument("--full", action="store_true", help="450 sessions on 200 slots each")
    parser.add_argument("--user", choices=["app", "postgres"], default="app")
    arguments = parser.parse_args()
    slots, count, busy = (200, 450, 50) if arguments.full else (36, 45, 6)
    isolate_process()

    with scratch_folder() as folder:
        installation = Installation.find(arguments.pg_config)
        if arguments.build:
            installation = installation.private_copy(folder / "install", arguments.build)
        settings = [f"max_connections={slots}", f"max_prepared_transactions={slots}"]
        options = [f"--set={setting}" for setting in [*settings, "log_connections=on"]]
        cluster = Cluster(installation, folder / "cluster", *options)
        run(cluster, arguments.user, count, busy)
        return 1 if crashes_in(cluster.logs()) else 0


if __name__ == "__main__":
    sys.exit(main())
