#!/usr/bin/env python3
"""Compare a cluster with plain PostgreSQL on random schemas, queries and writes."""

from __future__ import annotations

import argparse
import os
import sys
import time

from differential.tester import CASES_PER_SCHEMA, Tester
from harness.cluster import isolate_process, scratch_folder
from harness.installation import Installation


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pg-config", default=os.environ.get("PG_CONFIG", "pg_config"))
    parser.add_argument("--seed", type=int, default=1, help="of the first schema; the next add 1")
    parser.add_argument("--cases", type=int, default=600, help="in all (default: %(default)s)")
    parser.add_argument("--cases-per-schema", type=int, default=CASES_PER_SCHEMA)
    parser.add_argument(
        "--plain", action="store_true", help="test the tester: compare two plain databases"
    )
    parser.add_argument("--moving", action="store_true", help="keep replicas moving meanwhile")
    arguments = parser.parse_args()
    isolate_process()

    start = time.monotonic()
    step = arguments.cases_per_schema
    with scratch_folder() as folder:
        installation = Installation.find(arguments.pg_config)
        tester = Tester(installation, folder, not arguments.plain, arguments.moving)
        try:
            for number, done in enumerate(range(0, arguments.cases, step)):
                tester.try_schema(arguments.seed + number, min(step, arguments.cases - done))
        except KeyboardInterrupt:
            tester.differences["interrupted"] += 1
        tester.stop_moving()

    counts = ", ".join(f"{count} {what}" for what, count in sorted(tester.counts.items()))
    print(f"-- {counts}; {time.monotonic() - start:.0f} s")
    for kind, count in tester.differences.most_common():
        print(f"-- {count:6} {kind}")
    print(f"-- {sum(tester.differences.values())} differences")
    return 1 if tester.differences else 0


if __name__ == "__main__":
    sys.exit(main())
