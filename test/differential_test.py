#!/usr/bin/env python3
"""Compare a cluster with plain PostgreSQL on random schemas, queries and writes."""

from __future__ import annotations

import argparse
import multiprocessing
import os
import signal
import sys
import time
from collections import Counter
from multiprocessing.connection import Connection
from pathlib import Path

from differential.tester import CASES_PER_SCHEMA, Tester
from harness.cluster import isolate_process, scratch_folder
from harness.installation import Installation


def run_job(
    arguments: argparse.Namespace, installation: Installation, job: int, totals: Connection
) -> None:
    """Try this job's share of the schemas on servers of its own, and send the counts."""
    step = arguments.cases_per_schema
    schemas = list(enumerate(range(0, arguments.cases, step)))
    with scratch_folder() as folder:
        tester = Tester(installation, folder, not arguments.plain, arguments.moving)
        try:
            for number, done in schemas[job :: arguments.jobs]:
                tester.try_schema(arguments.seed + number, min(step, arguments.cases - done))
        except KeyboardInterrupt:
            tester.differences["interrupted"] += 1
        # A signal must not cut the end of the servers short.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        tester.stop_moving()
        totals.send((tester.counts, tester.differences))


def run_jobs(
    arguments: argparse.Namespace, installation: Installation
) -> tuple[Counter[str], Counter[str]]:
    """The counts of cases and of differences, over all jobs."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    jobs = [
        context.Process(target=run_job, args=(arguments, installation, job, sender))
        for job in range(arguments.jobs)
    ]
    for process in jobs:
        process.start()

    def end_jobs(*_: object) -> None:
        for process in jobs:
            process.terminate()

    # An interrupt reaches the jobs by itself.  Either way, they still send their counts.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, end_jobs)

    counts: Counter[str] = Counter()
    differences: Counter[str] = Counter()
    for process in jobs:
        process.join()
        if process.exitcode:
            differences["a job has failed"] += 1
        while receiver.poll():
            more_counts, more_differences = receiver.recv()
            counts += more_counts
            differences += more_differences
    return counts, differences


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
    parser.add_argument("--jobs", type=int, default=1, help="clusters (default: %(default)s)")
    parser.add_argument("--build", type=Path, help="test this build, not the installed extension")
    arguments = parser.parse_args()
    if min(arguments.jobs, arguments.cases_per_schema) < 1:
        parser.error("--jobs and --cases-per-schema must be at least 1")
    isolate_process()

    start = time.monotonic()
    with scratch_folder() as folder:
        installation = Installation.find(arguments.pg_config)
        if arguments.build:
            installation = installation.private_copy(folder / "install", arguments.build)
        counts, differences = run_jobs(arguments, installation)

    summary = ", ".join(f"{count} {what}" for what, count in sorted(counts.items()))
    print(f"-- {summary}; {time.monotonic() - start:.0f} s")
    for kind, count in differences.most_common():
        print(f"-- {count:6} {kind}")
    print(f"-- {sum(differences.values())} differences")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
