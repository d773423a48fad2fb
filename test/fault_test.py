#!/usr/bin/env python3
"""Kill, pause and cut off nodes and etcd under load, and check that no promise is broken."""

from __future__ import annotations

import argparse
import itertools
import os
import sys
from pathlib import Path

from faults.namespaces import reason_to_skip, run_inside
from faults.plan import KINDS, faults
from faults.servers import Cluster, Violation
from faults.trial import Trial
from harness.cluster import isolate_process, scratch_folder
from harness.installation import Installation
from harness.libpq import DatabaseError
from harness.suites import SKIP_STATUS


def run(arguments: argparse.Namespace) -> int:
    cluster = Cluster(Installation.find(arguments.pg_config), arguments.inside, arguments.lease)
    trial = None
    try:
        cluster.start()
        trial = Trial(cluster, arguments.seed)
        trial.bank.open()
        plan = faults(cluster, arguments.seed, arguments.kind or KINDS)
        for number, fault in enumerate(itertools.islice(plan, arguments.faults), 1):
            fault.announce(number)
            trial.inflict(fault)
        trial.check_end()
    except (Violation, DatabaseError) as error:
        print(f"FAILED with seed {arguments.seed}: {error}")
        return 1
    finally:
        if trial:
            print(trial.report())
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pg-config", default=os.environ.get("PG_CONFIG", "pg_config"))
    parser.add_argument("--build", type=Path, help="test this build, not the installed extension")
    parser.add_argument("--faults", type=int, default=len(KINDS), help="(default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="(default: %(default)s)")
    parser.add_argument("--lease", type=int, default=2, help="in seconds (default: %(default)s)")
    parser.add_argument("--kind", choices=KINDS, action="append", help="only these faults")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.faults < 1 or arguments.lease < 2:
        parser.error("--faults must be at least 1, and --lease at least 2")
    isolate_process()
    if arguments.inside:
        return run(arguments)

    installation = Installation.find(arguments.pg_config)
    with scratch_folder() as folder:
        if arguments.build:
            installation = installation.private_copy(folder / "install", arguments.build)
        if reason := reason_to_skip(installation):
            print(reason)
            return SKIP_STATUS
        return run_inside(installation, folder, "fault_test")


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
