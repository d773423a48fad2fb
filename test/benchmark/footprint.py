"""What one session's query takes from the machine.

Few cores cannot show a speed-up from more nodes, but they show how the work is shared out.
"""

from __future__ import annotations

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.cluster import Cluster
from harness.libpq import Connection

from .systems import System
from .workloads import Workload

RUNS = 5
POINT_RUNS = 2000
SAMPLE_SECONDS = 0.005


@dataclass
class Footprint:
    milliseconds: list[float]  # on a processor, for each lasting backend, the coordinator first
    megabytes: float  # the most private memory seen in one backend
    links: int  # the most seen open at once


def link_backends(cluster: Cluster) -> set[int]:
    found = set()
    for node in cluster.ports:
        server = (cluster.folder / node / "postmaster.pid").read_text().split()[0]
        for pid in Path(f"/proc/{server}/task/{server}/children").read_text().split():
            with suppress(OSError):
                if b"colocate link" in Path(f"/proc/{pid}/cmdline").read_bytes():
                    found.add(int(pid))
    return found


def private_megabytes(pid: int) -> float:
    with suppress(OSError):
        if match := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(match[1]) / 1024
    return 0


def processor_milliseconds(pids: set[int]) -> dict[int, float]:
    times = {}
    for pid in pids:
        with suppress(OSError):
            times[pid] = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e6
    return times


def watch(db: Connection, query: str, cluster: Cluster, others: set[int]) -> tuple[float, int]:
    megabytes, most_links = 0.0, 0
    db.send(query)
    finished = False
    while not finished:
        finished = db.wait(SAMPLE_SECONDS)
        links = link_backends(cluster) - others
        megabytes = max(megabytes, *map(private_megabytes, {db.pid, *links}))
        most_links = max(most_links, len(links))
    return megabytes, most_links


def measure(workload: Workload, cluster: Cluster, system: System) -> Footprint:
    """The workload is one query, which is planned anew each time."""
    runs = POINT_RUNS if workload.ranges else RUNS
    queries = [workload.statements(run / runs)[0] for run in range(runs)]

    # Lets the links of earlier sessions end.
    time.sleep(0.5)
    others = link_backends(cluster)
    with system.connect() as db:
        # Opens the links, and the leaves on them.
        for query in queries if workload.ranges else []:
            db.rows(query)
        megabytes, links = watch(db, queries[0], cluster, others)
        pids = {db.pid} | link_backends(cluster) - others
        before = processor_milliseconds(pids)
        for query in queries:
            db.rows(query)
        spent = {
            pid: (now - before[pid]) / runs for pid, now in processor_milliseconds(pids).items()
        }
    return Footprint([spent.pop(db.pid), *spent.values()], megabytes, links)
