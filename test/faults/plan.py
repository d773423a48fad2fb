"""The faults that a seed stands for."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .network import Host, calls, packets
from .servers import Cluster, Node, Server

CUTS = ["all", "nodes", "etcd", "one node"]
KINDS = [
    "kill",
    "pause",
    *(f"{way} cut from {peers}" for peers in CUTS for way in ("two-way", "one-way")),
    "kill etcd",
    "pause etcd",
]

# The others must go on without the victim of these, if they last.
TOTAL = {"kill", "pause", "two-way cut from all", "one-way cut from all"}

# TCP soon stalls in both directions when it loses one, so a cut by caller is another fault.
ONE_WAY: dict[str, Callable[[Host, Host], list[str]]] = {
    "cannot send": packets,
    "cannot receive": lambda victim, peer: packets(peer, victim),
    "cannot call": calls,
    "cannot be called": lambda victim, peer: calls(peer, victim),
}


@dataclass
class Fault:
    kind: str
    description: str
    victim: Node  # for a fault of etcd, just a node to watch
    witness: Node  # has no part in the fault
    seconds: float
    long: bool  # it outlasts the lease
    needs_failover: bool  # the others must go on without the victim
    moving: bool  # it strikes during a rebalance
    begin: Callable[[], None]
    end: Callable[[], None]

    def announce(self, number: int) -> None:
        clock = time.strftime("%H:%M:%S", time.gmtime())
        moving = ", with a rebalance" if self.moving else ""
        print(f"{clock} {number:3} {self.description}, {self.seconds:.1f} s{moving}")


def choose_cut(
    cluster: Cluster, kind: str, victim: Node, other: Node, chance: random.Random
) -> tuple[str, list[str]]:
    """A description, and the packets to drop."""
    way, _, which = kind.partition(" cut from ")
    nodes: list[Server] = [node for node in cluster.nodes if node is not victim]
    choices: dict[str, list[Server]] = {
        "all": [*nodes, cluster.etcd],
        "nodes": nodes,
        "etcd": [cluster.etcd],
        "one node": [other],
    }
    if way == "two-way":
        ways = ["cannot send", "cannot receive"]
    else:
        # etcd calls nobody.
        with_etcd = cluster.etcd in choices[which]
        ways = [chance.choice([w for w in ONE_WAY if not with_etcd or w != "cannot be called"])]
    peers = [server.host for server in choices[which]]
    matches = [match for w in ways for peer in peers for match in ONE_WAY[w](victim.host, peer)]
    names = " ".join(peer.name for peer in peers)
    return f"{victim.name} {'is cut from' if way == 'two-way' else ways[0] + ':'} {names}", matches


def make_fault(cluster: Cluster, kind: str, long: bool, chance: random.Random) -> Fault:
    victim, other, witness = chance.sample(cluster.nodes, 3)
    server: Server = cluster.etcd if kind.endswith("etcd") else victim
    begin: Callable[[], None]
    if kind.startswith("kill"):
        description, begin, end = f"kill {server.name}", server.kill, server.start
    elif kind.startswith("pause"):
        description, begin, end = f"pause {server.name}", server.pause, server.resume
    else:
        description, matches = choose_cut(cluster, kind, victim, other, chance)
        begin, end = lambda: cluster.network.drop(matches), cluster.network.heal
    seconds = cluster.lease * (chance.uniform(1.1, 2) if long else chance.uniform(0.1, 1))
    moving = chance.random() < 0.5
    # A node that merely cannot call still serves the others, for a while or for good.
    failover = long and kind in TOTAL and "cannot call" not in description
    return Fault(kind, description, victim, witness, seconds, long, failover, moving, begin, end)


def faults(cluster: Cluster, seed: int, kinds: list[str]) -> Iterator[Fault]:
    """Rounds with each kind once. A kind is long in every other round, from the first if total."""
    chance = random.Random(seed)
    long = {kind: kind in TOTAL or chance.random() < 0.5 for kind in kinds}
    while True:
        for kind in chance.sample(kinds, len(kinds)):
            yield make_fault(cluster, kind, long[kind], chance)
            long[kind] = not long[kind]
