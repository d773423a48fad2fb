#!/usr/bin/env python3
"""Kill nodes or cut the network at each message of a commit, a move and a failover."""

# It runs several clusters with short leases, which lapse again and again if it must wait for the
# processors, so it requires: a quiet machine

from __future__ import annotations

import argparse
import os
import random
import sys
import time
from contextlib import closing
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path

from harness.cluster import isolate_process, scratch_folder
from harness.installation import ROOT, Installation
from sweep.jobs import Jobs, Report
from sweep.plan import OPERATIONS, Case, Recording
from sweep.servers import Template

SAMPLE = 5
MODES = (False, True)  # whether there is an etcd

# In 0.1.0, the first loses acknowledged writes, and the second a commit that was built on.
ALWAYS = ["shrink/etcd/commit_prepared-to-3/split-3e", "two/operator/commit_prepared-to-2/cut-12"]


def show(report: Report) -> None:
    clock = time.strftime("%H:%M:%S", time.gmtime())
    summary = "FAILED" if report.failure else report.summary or f"{len(report.messages)} messages"
    print(f"{clock} {report.seconds:4.0f} s  {report.task}: {summary}", flush=True)
    if report.messages:
        print("   ", *report.messages)
    for line in report.failure.splitlines()[:30]:
        print(f"    {line}")


def choose(arguments: argparse.Namespace, possible: list[Case]) -> list[Case]:
    distinct = [case for case in possible if not case.is_like_another()]
    print(f"{len(possible)} cases, of which {len(distinct)} differ")
    if arguments.all:
        return distinct
    chosen = []
    for pattern in arguments.case or ALWAYS:
        found = [case for case in possible if str(case) == pattern]
        chosen += found or [case for case in distinct if fnmatchcase(str(case), pattern)]
    if not arguments.case:
        others = sorted((case for case in distinct if case not in chosen), key=str)
        chosen += random.Random(arguments.seed).sample(others, min(arguments.sample, len(others)))
    return chosen


def could_match(pattern: str, recording: Recording) -> bool:
    return all(map(fnmatchcase, str(recording).split("/"), pattern.split("/")))


def sweep(arguments: argparse.Namespace, jobs: Jobs, has_etcd: bool) -> list[str]:
    """Returns the names of the cases that fail."""
    recordings = [
        recording
        for recording in (Recording(operation, has_etcd) for operation in OPERATIONS)
        if any(could_match(pattern, recording) for pattern in arguments.case or ["*"])
    ]
    possible: list[Case] = []
    failed = []
    for report in jobs.run(recordings):
        show(report)
        assert isinstance(report.task, Recording)
        possible += report.task.cases(report.messages)
        if report.failure:
            failed.append(f"{report.task}/*")

    chosen = choose(arguments, possible) if possible else []
    for pattern in arguments.case or ALWAYS:
        if any(could_match(pattern, recording) for recording in recordings):
            if not any(fnmatchcase(str(case), pattern) for case in possible):
                print(f"no case is named {pattern}")
                failed.append(pattern)
    if arguments.list:
        print(*chosen, sep="\n")
        return failed
    for report in jobs.run(chosen):
        show(report)
        if report.failure:
            failed.append(str(report.task))
    return failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pg-config", default=os.environ.get("PG_CONFIG", "pg_config"))
    parser.add_argument("--build", type=Path, help="test this build, not the installed extension")
    parser.add_argument("--jobs", type=int, default=4, help="clusters (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="of the sample (default: %(default)s)")
    parser.add_argument("--list", action="store_true", help="only name the cases")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--sample", type=int, default=SAMPLE, help="with etcd, and without")
    choice.add_argument("--case", action="append", help="only these, by name or wildcard")
    choice.add_argument("--all", action="store_true", help="every case that differs")
    arguments = parser.parse_args()
    if arguments.jobs < 1 or arguments.sample < 0:
        parser.error("--jobs must be at least 1, and --sample at least 0")
    for pattern in arguments.case or []:
        if not any(could_match(pattern, Recording(*each)) for each in product(OPERATIONS, MODES)):
            parser.error(f"no case is named {pattern}")
    isolate_process()

    installation = Installation.find(arguments.pg_config)
    with scratch_folder() as folder:
        if arguments.build:
            installation = installation.private_copy(folder / "install", arguments.build)
        if obstacle := installation.etcd_obstacle():
            print(f"leaving out the cases with etcd: {obstacle}", flush=True)
        results = ROOT / "build" / f"results-{installation.major}" / "python"
        results.mkdir(parents=True, exist_ok=True)
        template = Template.make(installation, folder / "template")
        with closing(Jobs(arguments.jobs, template, folder, results)) as jobs:
            modes = MODES[:1] if obstacle else MODES
            failed = [name for has_etcd in modes for name in sweep(arguments, jobs, has_etcd)]
    for name in failed:
        print(f"FAILED: --case '{name}'")
    print(f"{len(failed)} failures")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
