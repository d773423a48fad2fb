#!/usr/bin/env python3
"""Record what concurrent transactions see, and search that for what their level forbids."""

from __future__ import annotations

import argparse
import os
import sys
from functools import partial
from pathlib import Path

from faults.namespaces import reason_to_skip, run_inside
from harness.cluster import Cluster, isolate_process, scratch_folder
from harness.installation import ROOT, Installation
from harness.libpq import DatabaseError
from harness.suites import SKIP_STATUS, keep_logs
from history import tables
from history.checker import anomalies
from history.examples import EXAMPLES, wrong_verdicts
from history.load import ROUND, Load, Nodes
from history.records import LEVELS, REPEATABLE_READ, SERIALIZABLE, History
from history.under_faults import run_under_faults

TRANSACTIONS = 2 * ROUND
DEADLOCK_TIMEOUT = "--set=deadlock_timeout=100ms"


def run_level(
    nodes: Nodes, zone: str | None, level: str, seed: int, seconds: float | None
) -> tuple[bool, History]:
    with nodes["node1"]() as connection:
        connection.rows(tables.schema(zone))
        load = Load(nodes, level, seed)
        load.start(None if seconds else TRANSACTIONS)
        load.stopping.wait(seconds)
        load.stop()
        history = load.history()
        if zone:
            for row in connection.rows("SELECT * FROM colocate.verify()"):
                load.failures.append(f"colocate.verify() says: {row}")
        passed = load.judge(history, "cluster" if zone else "plain PostgreSQL")
        connection.rows(tables.DROP)
    return passed, history


def check_checker(installation: Installation, folder: Path, arguments: argparse.Namespace) -> bool:
    """It must judge the examples rightly, pass PostgreSQL, and find the write skew there."""
    wrong = list(wrong_verdicts())
    print("\n".join(f"FAILED: {each}" for each in wrong) or f"{len(EXAMPLES)} examples pass")
    passed = not wrong
    stock = ("--nodes=1", "--no-join", "--set=shared_preload_libraries=", DEADLOCK_TIMEOUT)
    plain = Cluster(installation, folder / "plain", *stock)
    nodes: Nodes = {f"node{i}": partial(plain.connect, "node1") for i in (1, 2, 3)}
    for level in arguments.level:
        seconds = arguments.seconds if arguments.plain else None
        good, history = run_level(nodes, None, level, arguments.seed, seconds)
        passed &= good
        if level == REPEATABLE_READ:
            count = len(anomalies(history, SERIALIZABLE))
            print(f"{'' if count else 'FAILED: '}judged as {SERIALIZABLE}: {count} anomalies")
            passed &= count > 0
    plain.tool("stop")
    return passed


def check_cluster(installation: Installation, folder: Path, arguments: argparse.Namespace) -> bool:
    cluster = Cluster(installation, folder / "cluster", DEADLOCK_TIMEOUT)
    nodes: Nodes = {node: partial(cluster.connect, node) for node in cluster.ports}
    passed = True
    try:
        with cluster.connect("node1") as connection:
            connection.rows(f"{tables.ZONES}; CREATE ZONE two WITH REPLICAS=2, PARTITIONS=6")
        for level in arguments.level:
            passed &= run_level(nodes, "two", level, arguments.seed, arguments.seconds)[0]
    except DatabaseError as error:
        print(f"FAILED: {error}")
        passed = False
    results = ROOT / "build" / f"results-{installation.major}" / "python"
    results.mkdir(parents=True, exist_ok=True)
    for crash in keep_logs(cluster.logs(), results / "history_test"):
        print(f"FAILED: {crash}")
        passed = False
    return passed


def check_faults(installation: Installation, folder: Path, levels: list[str]) -> bool:
    """Each level gets a cluster of its own, in a folder of its name."""
    passed = True
    for level in levels:
        (folder / level).mkdir()
        passed &= run_inside(installation, folder / level, f"history_test.{level}") == 0
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pg-config", default=os.environ.get("PG_CONFIG", "pg_config"))
    parser.add_argument("--build", type=Path, help="test this build, not the installed extension")
    parser.add_argument("--seed", type=int, default=1, help="(default: %(default)s)")
    parser.add_argument("--level", choices=LEVELS, action="append", help="only these levels")
    parser.add_argument("--seconds", type=float, help="for each level, in place of a count")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--plain", action="store_true", help="only test the checker")
    where.add_argument("--faults", action="store_true", help="under those of fault_test.py")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.seconds is not None and arguments.seconds <= 0:
        parser.error("--seconds must be more than 0")
    arguments.level = arguments.level or list(LEVELS)
    isolate_process()

    installation = Installation.find(arguments.pg_config)
    if inside := arguments.inside:
        passed = run_under_faults(installation, inside, arguments.seed, arguments.seconds)
        return 0 if passed else 1

    with scratch_folder() as folder:
        if arguments.build:
            installation = installation.private_copy(folder / "install", arguments.build)
        if arguments.faults:
            if reason := reason_to_skip(installation):
                print(reason)
                return SKIP_STATUS
            passed = check_faults(installation, folder, arguments.level)
        else:
            passed = check_checker(installation, folder, arguments)
            if not arguments.plain:
                passed &= check_cluster(installation, folder, arguments)
    if not passed:
        print(f"FAILED with seed {arguments.seed}")
    return 0 if passed else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
