"""Random choices that can be replayed and simplified.

A case is a function of its choices, and zero is always the simplest one. So dropping or zeroing
choices shortens a failing case without any knowledge of SQL.
"""

from __future__ import annotations

import random
from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TypeVar

T = TypeVar("T")


class Choices:
    def __init__(self, source: random.Random | list[int]) -> None:
        self.source = source
        self.made: list[int] = []

    def replayed(self, source: list[int], limit: int) -> int:
        position = len(self.made)
        return source[position] % limit if position < len(source) else 0

    def between(self, low: int, high: int) -> int:
        source, limit = self.source, high - low + 1
        if isinstance(source, list):
            value = self.replayed(source, limit)
        else:
            value = int(source.random() * limit)
        self.made.append(value)
        return low + value

    def chance(self, probability: float) -> bool:
        source = self.source
        if isinstance(source, list):
            value = bool(self.replayed(source, 2))
        else:
            value = source.random() < probability
        self.made.append(value)
        return value

    def pick(self, options: Sequence[T]) -> T:
        return options[self.between(0, len(options) - 1)]

    def weighted(self, *options: tuple[int, T]) -> T:
        possible = [option for option in options if option[0] > 0]
        if isinstance(self.source, list):
            index = self.replayed(self.source, len(possible))
        else:
            bounds = list(accumulate([weight for weight, _ in possible]))
            index = bisect(bounds, self.source.random() * bounds[-1])
        self.made.append(index)
        return possible[index][1]

    def some(self, options: Sequence[T], most: int) -> list[T]:
        """At least one of the options, each at most once."""
        left = list(options)
        count = self.between(1, min(most, len(left)))
        return [left.pop(self.between(0, len(left) - 1)) for _ in range(count)]


def simplifications(choices: list[int]) -> Iterator[list[int]]:
    for size in (32, 12, 6, 3, 2, 1):
        for start in range(0, len(choices), max(size // 2, 1)):
            end = start + size
            if any(choices[start:end]):
                yield choices[:start] + [0] + choices[end:]
                yield choices[:start] + choices[end:]
