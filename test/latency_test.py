#!/usr/bin/env python3
"""The planner counts the time that packets take between nodes."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
from pathlib import Path

from benchmark import delay
from faults.namespaces import reason_to_skip, run_inside
from faults.servers import Violation, wait_until
from harness.cluster import isolate_process, scratch_folder
from harness.installation import Installation
from harness.libpq import Connection
from harness.suites import SKIP_STATUS

DELAY_MS = 3

# Half of the partitions are a round trip away, and a microsecond costs a quarter.  The wire counts
# whole milliseconds, and so may let a packet go up to one early.
LEAST_COST = 2 * (DELAY_MS - 1) * 1000 / 2 / 4


def check_probes_are_kept(db: Connection) -> None:
    """A pass over the table for each row is cheaper than a round trip, but not than a probe."""
    db.rows("CREATE TABLE quote (k int PRIMARY KEY, at int) COLOCATE BY (k)")
    db.rows("INSERT INTO quote SELECT i, i FROM generate_series(1, 20000) i")
    db.rows("CREATE INDEX ON quote (at); ANALYZE quote")
    latest = "SELECT at FROM quote WHERE at <= i ORDER BY at DESC LIMIT 1"
    query = f"SELECT sum(at) FROM generate_series(1, 500) i, LATERAL ({latest}) q"
    plan = "\n".join(str(row[0]) for row in db.rows(f"EXPLAIN ANALYZE {query}"))
    if "Lookup" in plan:
        raise Violation(f"the table was fetched whole:\n{plan}")


def run(installation: Installation, folder: Path) -> None:
    address = delay.start(installation, folder, 2, DELAY_MS, [])
    with Connection(installation.libdir, address) as db:
        db.rows("CREATE TABLE t (k int PRIMARY KEY) COLOCATE BY (k)")

        def obstacle() -> str | None:
            plan = json.loads(str(db.rows("EXPLAIN (FORMAT JSON) TABLE t")[0][0]))
            cost = plan[0]["Plan"]["Startup Cost"]
            return None if cost >= LEAST_COST else f"it costs {cost}"

        wait_until(obstacle, "an Exchange to cost a round trip")
        check_probes_are_kept(db)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pg-config", default=os.environ.get("PG_CONFIG", "pg_config"))
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    isolate_process()
    installation = Installation.find(arguments.pg_config)
    if arguments.inside:
        run(installation, arguments.inside)
        return 0

    reason = reason_to_skip(installation)
    if reason or not shutil.which("wirefilter"):
        print(reason or '"src/tools/require-packages failover" installs the missing wirefilter')
        return SKIP_STATUS
    with scratch_folder() as folder:
        return run_inside(installation, folder, "latency_test")


if __name__ == "__main__":
    sys.exit(main())
