"""Inflicts one fault after another on a cluster under load, and measures the pauses in writing."""

from __future__ import annotations

import random
import statistics
import threading
import time
from dataclasses import dataclass
from functools import partial

from harness.cluster import crashes_in

from .bank import Bank, Client
from .plan import KINDS, Fault
from .servers import Cluster, Node, Violation, wait_until


@dataclass
class Outcome:
    fault: Fault
    during_move: bool
    pause: float  # the longest time without a write to all partitions
    failover: float | None  # until such a write, if the victim was still away


class Probe:
    """Keeps writing to every partition, in one statement."""

    def __init__(self, bank: Bank, node: Node) -> None:
        self.client = Client(bank, node)
        self.writes: list[tuple[float, float]] = []
        self.error = "no answer"
        self.stopping = threading.Event()
        self.thread = bank.in_background(self.work)

    def work(self) -> None:
        while not self.stopping.is_set():
            start = time.monotonic()
            outcome, result = self.client.run("UPDATE probe SET n = n + 1")
            if outcome == "acknowledged":
                self.writes.append((start, time.monotonic()))
            else:
                self.error = result.error
            self.stopping.wait(0.1)
        self.client.close()

    def await_write(self, after: float) -> float:
        """When the first write that began after this time was acknowledged."""
        wait_until(
            lambda: None if self.writes and self.writes[-1][0] > after else self.error,
            f"writes on {self.client.node.name}",
        )
        return next(end for start, end in self.writes if start > after)

    def finish(self) -> float:
        """The longest time between two writes."""
        self.stopping.set()
        self.thread.join()
        ends = [end for _, end in self.writes]
        return max(later - earlier for earlier, later in zip(ends, ends[1:]))


class Ambush:
    """A read and a write that reach a node just before its fault ends.

    A paused node finds them waiting, before it can have learnt that it was replaced. The load's
    own sessions are of no use for that, since they are stuck in statements from before.
    """

    def __init__(self, bank: Bank, node: Node, chance: random.Random) -> None:
        self.bank = bank
        own = node.values(
            f"""SELECT id FROM unnest(ARRAY{bank.keys}) id
                JOIN colocate.placements ON partition = colocate.partition_of('counter', id)
                WHERE zone = 'bank' AND node = '{node.name}' AND role = 'primary' ORDER BY id"""
        )
        keys = [int(key) for key in own] or bank.keys
        self.key = keys[int(chance.random() * len(keys))]
        self.clients = [Client(bank, node), Client(bank, node)]
        self.threads: list[threading.Thread] = []
        for client in self.clients:
            bank.read_counter(client, self.key)
            client.sent.clear()

    def spring(self) -> None:
        for client, action in zip(self.clients, (self.bank.read_counter, self.bank.increment)):
            self.threads.append(self.bank.in_background(partial(action, client, self.key)))
            if client.connection:
                client.sent.wait()

    def finish(self) -> None:
        for client, thread in zip(self.clients, self.threads):
            thread.join()
            client.close()


class Trial:
    def __init__(self, cluster: Cluster, seed: int) -> None:
        self.cluster = cluster
        self.chance = random.Random(f"{seed} trial")
        self.bank = Bank(cluster.nodes, seed)
        self.replicas = 2
        self.outcomes: list[Outcome] = []

    def start_rebalance(self) -> threading.Thread:
        """Change the number of copies, or which node goes without any."""
        node, spared = self.chance.choices(self.cluster.nodes, k=2)
        if self.chance.random() < 0.5:
            self.replicas = 5 - self.replicas
            change = f"REPLICAS={self.replicas}"
        else:
            change = f"""DATA_NODES_FILTER='$[?(@.name != "{spared.name}")]'"""

        def alter() -> None:
            node.values(f"ALTER ZONE bank SET {change}")

        def rebalance() -> None:
            client = Client(self.bank, node)
            client.run("CALL colocate.rebalance()")
            client.close()

        wait_until(alter, "DDL")
        return self.bank.in_background(rebalance)

    def await_recovery(self, node: Node) -> None:
        def obstacle() -> str | None:
            self.bank.raise_violations()
            if reason := self.cluster.obstacle():
                return reason
            if node.values("SELECT FROM colocate.moves"):
                node.values("CALL colocate.rebalance()")
            return self.cluster.first_answer("SELECT * FROM colocate.moves") or (
                self.cluster.first_answer("SELECT id FROM counter WHERE n < 0")
            )

        wait_until(obstacle, "the cluster to recover")

    def inflict(self, fault: Fault) -> Outcome:
        ambush = Ambush(self.bank, fault.victim, self.chance)
        probe = Probe(self.bank, fault.witness)
        probe.await_write(0)
        rebalance = self.start_rebalance() if fault.moving else None
        time.sleep(self.chance.uniform(0, 0.2))

        start = time.monotonic()
        during_move = bool(rebalance and rebalance.is_alive())
        fault.begin()
        begun = time.monotonic()
        failover = None
        if fault.needs_failover:
            failover = probe.await_write(begun) - start
            # Now the victim's copy is certain to be behind.
            client = Client(self.bank, fault.witness)
            self.bank.increment(client, ambush.key)
            client.close()
        time.sleep(max(0, begun + fault.seconds - time.monotonic()))
        ambush.spring()
        fault.end()

        probe.await_write(time.monotonic())
        ambush.finish()
        if rebalance:
            rebalance.join()
        self.await_recovery(fault.witness)
        self.outcomes.append(Outcome(fault, during_move, probe.finish(), failover))
        self.raise_violations()
        return self.outcomes[-1]

    def raise_violations(self) -> None:
        if crashes := crashes_in([node.log for node in self.cluster.nodes]):
            raise Violation("\n".join(crashes))
        self.bank.raise_violations()

    def check_end(self) -> None:
        self.bank.close()
        wait_until(
            lambda: self.cluster.first_answer("SELECT gid FROM pg_prepared_xacts"),
            "prepared transactions to be settled",
        )
        self.await_recovery(self.cluster.nodes[0])
        for node in self.cluster.nodes:
            self.bank.check_books(node)
        for row in self.cluster.nodes[0].values("SELECT * FROM colocate.verify()"):
            self.bank.violate(f"colocate.verify() says: {row}")
        for what in ("transfers acknowledged", "increments acknowledged", "totals read"):
            if not self.bank.counts[what]:
                self.bank.violate(f"there were no {what}")
        self.raise_violations()

    def report(self) -> str:
        def spread(times: list[float]) -> str:
            return f"{statistics.median(times):8.1f}{max(times):8.1f}" if times else ""

        lines = [
            f"{'':28}{'':22}{'pause, s':>16}{'failover, s':>16}",
            f"{'fault':28}{'count':>6}{'long':>6}{'in a move':>10}" + "  median longest" * 2,
        ]
        for kind in [*KINDS, "all"]:
            some = [each for each in self.outcomes if kind in (each.fault.kind, "all")]
            if some:
                lines.append(
                    f"{kind:28}{len(some):6}{sum(each.fault.long for each in some):6}"
                    f"{sum(each.during_move for each in some):10}"
                    + spread([each.pause for each in some])
                    + spread([each.failover for each in some if each.failover is not None])
                )
        lines += [f"{count:8} {what}" for what, count in sorted(self.bank.counts.items())]
        return "\n".join(lines)
