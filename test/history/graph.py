"""A directed graph with labelled edges, and its cycles."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

Label = TypeVar("Label")
STARTS = 50


class Graph(Generic[Label]):
    def __init__(self) -> None:
        self.edges: list[dict[int, Label]] = []

    def add_vertex(self) -> int:
        self.edges.append({})
        return len(self.edges) - 1

    def add_edge(self, source: int, target: int, label: Label) -> None:
        """Of several between the same vertices, the first stays."""
        if source != target:
            self.edges[source].setdefault(target, label)

    def components(self) -> Iterator[list[int]]:
        """The strongly connected components that have a cycle, by Tarjan's algorithm."""
        unseen, done = -1, len(self.edges)
        low = [unseen] * len(self.edges)  # as a place in the stack
        stack: list[int] = []
        path: list[tuple[int, int, Iterator[int]]] = []

        def enter(vertex: int) -> None:
            low[vertex] = len(stack)
            path.append((vertex, len(stack), iter(self.edges[vertex])))
            stack.append(vertex)

        for root in range(len(self.edges)):
            if low[root] == unseen:
                enter(root)
            while path:
                vertex, place, targets = path[-1]
                for target in targets:
                    if low[target] == unseen:
                        enter(target)
                        break
                    low[vertex] = min(low[vertex], low[target])
                else:
                    path.pop()
                    if low[vertex] < place:
                        parent = path[-1][0]
                        low[parent] = min(low[parent], low[vertex])
                        continue
                    component = stack[place:]
                    del stack[place:]
                    for member in component:
                        low[member] = done
                    if len(component) > 1:
                        yield component

    def short_cycle(self, component: list[int], is_free: Callable[[int], bool]) -> list[int]:
        """The shortest through some of these vertices. The free ones do not count."""
        members = set(component)
        starts = [vertex for vertex in component if not is_free(vertex)]
        cycles = (
            self.cycle_through(start, members, is_free)
            for start in starts[:: len(starts) // STARTS + 1]
        )
        return min(cycles, key=lambda cycle: (sum(not is_free(v) for v in cycle), len(cycle)))

    def cycle_through(
        self, start: int, members: set[int], is_free: Callable[[int], bool]
    ) -> list[int]:
        parent = {start: start}
        queue = deque([start])
        while start not in self.edges[vertex := queue.popleft()]:
            for target in self.edges[vertex]:
                if target in members and target not in parent:
                    parent[target] = vertex
                    (queue.appendleft if is_free(target) else queue.append)(target)
        cycle = [vertex]
        while cycle[-1] != start:
            cycle.append(parent[cycle[-1]])
        return cycle[::-1]
