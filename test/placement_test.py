#!/usr/bin/env python3
"""Check colocate.rebalance_plan() on random placements against a minimum-cost flow.

The dry run only reads the catalog, so one server will do: each case writes members and replicas
there, in a transaction that it rolls back.
"""

from __future__ import annotations

import argparse
import os
import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from harness.cluster import Cluster, crashes_in, isolate_process, scratch_folder
from harness.installation import Installation
from harness.libpq import Connection

MAX_NODES = 64
MAX_PARTITIONS = 1024
SECONDS_FOR_LARGEST = 10


@dataclass(frozen=True)
class Target:
    primary: int
    nodes: frozenset[int]


@dataclass(frozen=True)
class Partition:
    primary: int
    copies: frozenset[int]
    target: Target
    syncing: frozenset[int] = frozenset()
    stale: frozenset[int] = frozenset()

    @classmethod
    def at(cls, target: Target) -> Partition:
        return cls(target.primary, target.nodes, target)

    def written(self) -> frozenset[int]:
        return self.copies | self.syncing


@dataclass(frozen=True)
class Case:
    members: frozenset[int]
    replicas: int
    partitions: list[Partition]
    leaving: frozenset[int] = frozenset()
    fenced: frozenset[int] = frozenset()
    filtered: frozenset[int] = frozenset()

    def eligible(self) -> frozenset[int]:
        return self.members - self.leaving - self.fenced - self.filtered


def array(values: Iterable[object]) -> str:
    return "'{" + ",".join(f'"{value}"'.replace(" ", "") for value in values) + "}'"


def mask(nodes: frozenset[int]) -> int:
    return sum(-(1 << 63) if node == 63 else 1 << node for node in nodes)


@dataclass
class Planner:
    connection: Connection
    zone: int
    slowest: float = 0

    @contextmanager
    def catalog_of(self, case: Case) -> Iterator[None]:
        replicas = (
            f"({self.zone},{number},{node},{node == partition.primary},{state},0)"
            for number, partition in enumerate(case.partitions)
            for state, nodes in [
                ("in_sync", partition.copies),
                ("syncing", partition.syncing),
                ("stale", partition.stale),
            ]
            for node in nodes
        )
        targets = (
            (self.zone, number, partition.target.primary, mask(partition.target.nodes))
            for number, partition in enumerate(case.partitions)
        )
        self.connection.rows(
            f"""BEGIN;
            DELETE FROM colocate.replica; DELETE FROM colocate.target;
            DELETE FROM colocate.zone WHERE id <> {self.zone};
            UPDATE colocate.zone SET partitions = {len(case.partitions)},
                replicas = {case.replicas}, nodes_filter = '$[?(!@.spare)]';
            INSERT INTO colocate.replica
                SELECT * FROM unnest({array(replicas)}::colocate.replica[]);
            INSERT INTO colocate.target SELECT * FROM unnest({array(targets)}::colocate.target[]);
            INSERT INTO colocate.member SELECT n, n, conninfo
                FROM colocate.member, unnest({array(case.members - {0})}::int[]) n;
            UPDATE colocate.member SET name = id;
            UPDATE colocate.member SET state = 'leaving' WHERE id = ANY ({array(case.leaving)});
            UPDATE colocate.member SET attributes = '{{"spare": true}}'
                WHERE id = ANY ({array(case.filtered)});
            INSERT INTO colocate.fence
                SELECT id, term FROM colocate.member WHERE id = ANY ({array(case.fenced)})"""
        )
        yield
        self.connection.rows("ROLLBACK")

    def plan(self, case: Case) -> list[Target]:
        """Where the dry run's steps lead."""
        with self.catalog_of(case):
            start = time.monotonic()
            steps = self.connection.rows(
                "SELECT partition, action, node FROM colocate.rebalance_plan()"
            )
            self.slowest = max(self.slowest, time.monotonic() - start)
        primaries = [partition.primary for partition in case.partitions]
        nodes = [set(partition.copies) for partition in case.partitions]
        for number, action, node in ((int(str(p)), a, int(str(n))) for p, a, n in steps):
            if action == "promote":
                primaries[number] = node
            elif action == "copy":
                nodes[number].add(node)
            else:
                nodes[number].discard(node)
        return [Target(primary, frozenset(held)) for primary, held in zip(primaries, nodes)]


@dataclass
class Network:
    """Edges that each carry one unit, by their ends and a number that tells parallel ones apart."""

    edges: dict[tuple[object, object, int], int] = field(default_factory=dict)

    def send_unit(self) -> int:
        distance: dict[object, int] = {"source": 0}
        via = {}
        changed = True
        while changed:
            changed = False
            for edge, cost in self.edges.items():
                start, end, _ = edge
                if start in distance and distance[start] + cost < distance.get(end, sys.maxsize):
                    distance[end], via[end], changed = distance[start] + cost, edge, True
        end = "sink"
        while end != "source":
            start, _, number = via[end]
            self.edges[end, start, number] = -self.edges.pop(via[end])
            end = start
        return distance["sink"]


def least_cost(
    nodes: frozenset[int], count: int, allowed: list[frozenset[int]], free: list[frozenset[int]]
) -> int:
    """The fewest picks that are not free, when each partition picks so many, and evenly."""
    total = count * len(allowed)
    share, extras = divmod(total, len(nodes))
    network = Network()
    for number, choices in enumerate(allowed):
        for unit in range(count):
            network.edges["source", ("partition", number), unit] = 0
        for node in choices:
            network.edges[("partition", number), node, 0] = node not in free[number]
    for node in nodes:
        for unit in range(share):
            network.edges[node, "sink", unit] = 0
        network.edges[node, "extra", 0] = 0
    for unit in range(extras):
        network.edges["extra", "sink", unit] = 0
    return sum(network.send_unit() for _ in range(total))


def is_even(case: Case, targets: list[Target]) -> bool:
    eligible = case.eligible()
    copies = Counter(node for target in targets for node in target.nodes)
    primaries = Counter(target.primary for target in targets)
    return all(
        target.primary in target.nodes
        and target.nodes <= eligible
        and len(target.nodes) == min(case.replicas, len(eligible))
        for target in targets
    ) and all(
        max(load[node] for node in eligible) - min(load[node] for node in eligible) <= 1
        for load in (copies, primaries)
    )


def new_copies(case: Case, targets: list[Target]) -> int:
    return sum(len(t.nodes - p.written()) for p, t in zip(case.partitions, targets))


def promotions(case: Case, targets: list[Target]) -> int:
    return sum(t.primary != p.primary for p, t in zip(case.partitions, targets))


def some(rng: random.Random, nodes: Iterable[int], chance: float) -> frozenset[int]:
    return frozenset(node for node in sorted(nodes) if rng.random() < chance)


def random_case(rng: random.Random) -> Case:
    members = frozenset([0, *rng.sample([1, 2, 3, 7, 31, 32, 62, 63], rng.randint(1, 6))])
    others = members - {rng.choice(sorted(members))}
    fenced = some(rng, others - {0}, 0.15)
    holders = sorted(some(rng, members - fenced, 0.7)) or [0]
    density = rng.choice([0, 0.2, 0.6])
    partitions = []
    for _ in range(rng.randint(1, 16)):
        primary = rng.choice(holders)
        copies = some(rng, holders, density) | {primary}
        syncing = some(rng, members - fenced - copies, 0.05)
        stale = some(rng, members - copies - syncing, 0.1)
        target = Target(primary, copies | syncing)
        partitions.append(Partition(primary, copies, target, syncing, stale))
    leaving, filtered = some(rng, others, 0.1), some(rng, others, 0.1)
    return Case(members, rng.randint(1, 4), partitions, leaving, fenced, filtered)


def partly_done(rng: random.Random, case: Case, targets: list[Target]) -> Case:
    def advance(partition: Partition, target: Target) -> Partition:
        arriving = target.nodes - partition.copies
        written = replace(partition, target=target)
        syncing = replace(
            written, syncing=partition.syncing | arriving, stale=partition.stale - arriving
        )
        return rng.choice([partition, written, syncing, Partition.at(target)])

    return replace(case, partitions=list(map(advance, case.partitions, targets)))


def settled(case: Case, targets: list[Target]) -> Case:
    return replace(case, partitions=list(map(Partition.at, targets)))


Check = Callable[[str, object, object], None]


def check_random_case(planner: Planner, rng: random.Random, check: Check) -> None:
    case = random_case(rng)
    eligible = case.eligible()
    targets = planner.plan(case)
    check("is even", is_even(case, targets), True)
    check("is the same again", planner.plan(case), targets)
    check(
        "new copies",
        new_copies(case, targets),
        least_cost(
            eligible,
            min(case.replicas, len(eligible)),
            [eligible] * len(targets),
            [partition.written() for partition in case.partitions],
        ),
    )
    check(
        "promotions",
        promotions(case, targets),
        least_cost(
            eligible,
            1,
            [target.nodes for target in targets],
            [frozenset([partition.primary]) for partition in case.partitions],
        ),
    )

    midway = partly_done(rng, case, targets)
    again = planner.plan(midway)
    check("is even from midway", is_even(case, again), True)
    check("new copies from midway", new_copies(midway, again), new_copies(midway, targets))
    check("rests when done", planner.plan(settled(case, targets)), targets)


def check_growth(
    planner: Planner, partitions: int, replicas: int, before: int, after: int, check: Check
) -> Case:
    """From an even spread, the new nodes' least share is all that needs to move."""
    on_one = [Partition.at(Target(0, frozenset([0])))] * partitions
    case = Case(frozenset(range(before)), replicas, on_one)
    case = replace(settled(case, planner.plan(case)), members=frozenset(range(after)))
    targets = planner.plan(case)
    share, extras = divmod(partitions * replicas, after)
    check("is even", is_even(case, targets), True)
    check(
        "new copies", new_copies(case, targets), share * (after - before) + max(extras - before, 0)
    )
    return settled(case, targets)


def run(planner: Planner, seed: int, cases: int) -> int:
    faults = 0

    def checker(label: str) -> Check:
        def check(what: str, found: object, expected: object) -> None:
            nonlocal faults
            if found != expected:
                faults += 1
                print(f"{label}: {what}: {found}, expected {expected}")

        return check

    for number in range(seed, seed + cases):
        check_random_case(planner, random.Random(number), checker(f"seed {number}"))

    check = checker("12 x 2, from 3 nodes to 4 and back")
    four = check_growth(planner, 12, 2, 3, 4, check)
    drained = replace(four, leaving=frozenset([3]))
    check("new copies", new_copies(drained, planner.plan(drained)), 6)

    check = checker("partitions whose only copy is fenced")
    held = [Target(node, frozenset([node])) for node in (0, 0, 0, 0, 2, 2)]
    targets = planner.plan(settled(Case(frozenset(range(3)), 1, [], fenced=frozenset([2])), held))
    check("stay", targets[4:], held[4:])
    check("leave the rest even", sorted(target.primary for target in targets[:4]), [0, 0, 1, 1])

    for replicas, before in [(1, 1), (3, 63), (3, 5), (32, 32)]:
        check = checker(f"{MAX_PARTITIONS} x {replicas}, from {before} nodes to {MAX_NODES}")
        check_growth(planner, MAX_PARTITIONS, replicas, before, MAX_NODES, check)
    checker("the slowest plan")("is quick", planner.slowest < SECONDS_FOR_LARGEST, True)
    print(f"{cases} cases, {faults} faults; the slowest plan took {planner.slowest:.2f} s")
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pg-config", default=os.environ.get("PG_CONFIG", "pg_config"))
    parser.add_argument("--seed", type=int, default=1, help="of the first case; the next add 1")
    parser.add_argument("--cases", type=int, default=300, help="default: %(default)s")
    arguments = parser.parse_args()
    isolate_process()

    with scratch_folder() as folder:
        cluster = Cluster(Installation.find(arguments.pg_config), folder / "cluster", "--nodes=1")
        with cluster.connect("node1") as connection:
            connection.rows("SELECT colocate.create_zone('z', partitions => 1)")
            connection.rows("CREATE TABLE t (k int PRIMARY KEY) WITH (colocate.zone = 'z')")
            [(zone,)] = connection.rows("SELECT id FROM colocate.zone WHERE name = 'z'")
            faults = run(Planner(connection, int(str(zone))), arguments.seed, arguments.cases)
        return 1 if faults or crashes_in(cluster.logs()) else 0


if __name__ == "__main__":
    sys.exit(main())
