"""The load beside that of fault_test.py, whose faults, rebalances and checks all stay."""

from __future__ import annotations

import time
from pathlib import Path

from faults.plan import KINDS, faults
from faults.servers import Cluster, Violation
from faults.trial import Trial
from harness.installation import Installation
from harness.libpq import DatabaseError

from . import tables
from .load import Load, print_problems

LEASE = 2


def run_under_faults(
    installation: Installation, folder: Path, seed: int, seconds: float | None
) -> bool:
    """The folder's name is the level. Without seconds, each kind of fault comes once."""
    cluster = Cluster(installation, folder, LEASE)
    cluster.start()
    trial = Trial(cluster, seed)
    cluster.nodes[0].values(tables.ZONES)
    # The bank's zone is the one that the trial rebalances.
    cluster.nodes[0].values(tables.schema("bank"))
    load = Load({node.name: node.connect for node in cluster.nodes}, folder.name, seed, faults=True)
    trial.bank.open()
    load.start(None)
    start = time.monotonic()
    try:
        for number, fault in enumerate(faults(cluster, seed, KINDS), 1):
            fault.announce(number)
            trial.inflict(fault)
            over = time.monotonic() - start > seconds if seconds else number == len(KINDS)
            if over or load.stopping.is_set():
                break
        load.stop()
        trial.check_end()
    except (Violation, DatabaseError) as error:
        print_problems([str(error), *load.complaints()])
        load.stopping.set()
    else:
        return load.judge(load.history(), "under faults")
    finally:
        print(trial.report())
    return False
