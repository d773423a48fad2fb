"""Judges a history, and puts its cycles into words."""

from __future__ import annotations

from .dependencies import WITHIN, Dependencies, Edge
from .records import REPEATABLE_READ, SERIALIZABLE, Anomaly, History, Key, Transaction
from .versions import Versions


def anomalies(history: History, level: str) -> list[Anomaly]:
    """All that the lists show by themselves, or else a cycle from each knot of dependencies."""
    versions = Versions(history)
    found = list(versions.anomalies())
    if not found and level == SERIALIZABLE:
        found = cycles(Dependencies(versions, REPEATABLE_READ))
    return found or cycles(Dependencies(versions, level))


def cycles(dependencies: Dependencies) -> list[Anomaly]:
    graph, found = dependencies.graph, []
    for component in graph.components():
        cycle = graph.short_cycle(component, dependencies.is_instant)
        steps = [
            (dependencies.owners[source], graph.edges[source][target])
            for source, target in zip(cycle, cycle[1:] + cycle[:1])
            if not dependencies.is_instant(source)
        ]
        found.append(Anomaly(name(steps, dependencies.level), describe(steps)))
    return found


def name(steps: list[tuple[Transaction, Edge]], level: str) -> str:
    """Adya's, with Elle's for the kinds of G2."""
    kinds = [edge.kind for _, edge in steps]
    if kinds.count("rw") > 1:
        base = "G2" if level == SERIALIZABLE else "G-nonadjacent"
    else:
        base = "G-single" if "rw" in kinds else "G1c" if "wr" in kinds else "G0"
    return base + next((f" by {kind}" for kind in ("real time", "session") if kind in kinds), "")


def describe(steps: list[tuple[Transaction, Edge]]) -> str:
    """A line for each transaction, with what it did to the cycle's keys, and one for each edge."""
    steps = [step for step in steps if step[1] != WITHIN]
    keys = {edge.key for _, edge in steps if edge.key}
    lines = []
    for transaction, edge in steps:
        about = filter(None, [transaction.session, transaction.form, transaction.outcome])
        lines.append(f"{transaction} ({', '.join(about)}): {deeds(transaction, keys)}")
        lines.append(f"  | {edge.kind} {edge.key or ''}".rstrip())
    return "\n".join([*lines, str(steps[0][0])])


def deeds(transaction: Transaction, keys: set[Key]) -> str:
    parts = []
    for statement in transaction.statements:
        done = [f"{key} += {value}" for key, value in statement.appends if key in keys] or [
            f"{read.key} = [{'.. ' * (len(read.values) > 2)}{str(list(read.values[-2:]))[1:]}"
            for read in statement.reads
            if read.key in keys
        ]
        if done:
            parts.append(f"{'undone ' * statement.undone}{statement.form} {', '.join(done)}")
    return "; ".join(parts) or "other keys"
