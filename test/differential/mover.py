"""Keeps the replicas of all zones on the move."""

from __future__ import annotations

import random
import threading

from harness.libpq import Connection

from .cases import NODES

NAME_NODES = (
    "SELECT colocate.set_node_attributes(name, jsonb_build_object('name', name)) "
    "FROM colocate.nodes"
)
ZONES = "SELECT name FROM colocate.zone WHERE NOT is_default"


class Mover(threading.Thread):
    """Bans each zone from one node after another.  A zone may be dropped at any time."""

    def __init__(self, db: Connection) -> None:
        super().__init__(daemon=True)
        self.db = db
        self.stopping = threading.Event()
        db.rows(NAME_NODES)
        self.start()

    def run(self) -> None:
        chance = random.Random(1)
        while self.db.is_open() and not self.stopping.wait(0.01):
            for (zone,) in self.db.execute(ZONES).rows:
                others = f'$[?(@.name != "{chance.choice(NODES)}")]'
                self.db.execute(f"ALTER ZONE {zone} SET DATA_NODES_FILTER = '{others}'")
            self.db.execute("CALL colocate.rebalance()")
