"""Random choices that can be replayed and simplified.

A case is a function of its choices, and zero is always the simplest one. So dropping or zeroing
choices shortens a failing case without any knowledge of SQL.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


class Choices:
    def __init__(self, source: random.Random | list[int]) -> None:
        self.source = source
        self.made: list[int] = []

    def take(self, limit: int, draw: Callable[[random.Random], int]) -> int:
        if isinstance(self.source, random.Random):
            value = draw(self.source)
        else:
            position = len(self.made)
            value = self.source[position] % limit if position < len(self.source) else 0
        self.made.append(value)
        return value

    def between(self, low: int, high: int) -> int:
        limit = high - low + 1
        return low + self.take(limit, lambda source: source.randrange(limit))

    def chance(self, probability: float) -> bool:
        return bool(self.take(2, lambda source: int(source.random() < probability)))

    def pick(self, options: Sequence[T]) -> T:
        return options[self.between(0, len(options) - 1)]

    def weighted(self, *options: tuple[int, T]) -> T:
        possible = [option for option in options if option[0] > 0]
        weights = [weight for weight, _ in possible]
        index = self.take(len(weights), lambda r: r.choices(range(len(weights)), weights)[0])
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
