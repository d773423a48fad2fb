#!/usr/bin/env python3
"""Kill, pause and cut off nodes and etcd under load, and check that no promise is broken."""

from __future__ import annotations

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from faults.plan import KINDS, faults
from faults.servers import Cluster, Violation
from faults.trial import Trial
from harness.cluster import isolate_process, scratch_folder
from harness.installation import ROOT, Installation
from harness.libpq import DatabaseError
from harness.suites import SKIP_STATUS, keep_logs

# All that the test starts or sets up is in these namespaces, and ends with them, however the test
# ends. The shell is their first process, and reaps the children of killed servers.
UNSHARE = ["unshare", "--net", "--ipc", "--pid", "--mount-proc", "--fork", "--kill-child"]
REAPER = ["sh", "-c", '"$@"; exit $?', "sh"]


def reason_to_skip(installation: Installation) -> str | None:
    if os.geteuid() != 0:
        return "only root can make network namespaces"
    for program in ("ip", "nft", "nsenter", "unshare"):
        if not shutil.which(program):
            return f"{program} is not installed"
    trial = subprocess.run([*UNSHARE, "nft", "add table ip t"], capture_output=True, text=True)
    if trial.returncode != 0:
        return f"cannot use nftables in a new namespace: {trial.stderr.strip()}"
    return installation.etcd_obstacle()


def run(arguments: argparse.Namespace) -> int:
    cluster = Cluster(Installation.find(arguments.pg_config), arguments.inside, arguments.lease)
    trial = None
    try:
        cluster.start()
        trial = Trial(cluster, arguments.seed)
        trial.bank.open()
        plan = faults(cluster, arguments.seed, arguments.kind or KINDS)
        for number, fault in enumerate(itertools.islice(plan, arguments.faults), 1):
            clock = time.strftime("%H:%M:%S", time.gmtime())
            moving = ", with a rebalance" if fault.moving else ""
            print(f"{clock} {number:3} {fault.description}, {fault.seconds:.1f} s{moving}")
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
        results = ROOT / "build" / f"results-{installation.major}" / "python"
        results.mkdir(parents=True, exist_ok=True)
        options = [f"--inside={folder}", f"--pg-config={installation.pg_config}"]
        try:
            return subprocess.call([*UNSHARE, *REAPER, sys.executable, "-u", *sys.argv, *options])
        finally:
            keep_logs(sorted(folder.glob("*/server.log")), results / "fault_test")


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
