"""The order of each list's versions, and the anomalies that show without a graph."""

from __future__ import annotations

from collections.abc import Iterator

from .records import ABORTED, COMMITTED, UNKNOWN, Anomaly, History, Key, Read, Transaction, Values


class Versions:
    """Version n of a list is the first n values that it has in the end."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.writer = {
            append.value: transaction
            for transaction in history.transactions
            for statement in transaction.statements
            for append in statement.appends
        }
        self.kept = {
            append
            for transaction in history.transactions
            if transaction.outcome != ABORTED
            for append in transaction.appends()
        }
        self.survivors = {
            self.writer[value]
            for values in history.final.values()
            for value in values
            if value in self.writer
        }

    def final(self, key: Key) -> Values:
        return self.history.final.get(key, ())

    def has_committed(self, transaction: Transaction) -> bool:
        if transaction.outcome == UNKNOWN:
            return transaction in self.survivors
        return transaction.outcome == COMMITTED

    def anomalies(self) -> Iterator[Anomaly]:
        for key, values in self.history.final.items():
            yield from self.check_values("the last reader", key, values)
        for transaction in self.history.transactions:
            if self.has_committed(transaction):
                yield from self.check_appends(transaction)
            for statement in transaction.statements:
                for read in statement.reads:
                    yield from self.check_read(transaction, read)

    def check_values(self, reader: str, key: Key, values: Values) -> Iterator[Anomaly]:
        seen = f"{reader} read {key} = {list(values)}"
        if len(set(values)) < len(values):
            yield Anomaly("doubled write", seen)
        for value in values:
            writer = self.writer.get(value)
            if not writer:
                yield Anomaly("garbage", f"{seen}, but nobody appended {value}")
            elif (key, value) not in self.kept or not self.has_committed(writer):
                yield Anomaly("G1a", f"{seen}, but {writer} ({writer.outcome}) undid {value}")

    def check_appends(self, transaction: Transaction) -> Iterator[Anomaly]:
        previous: dict[Key, int] = {}
        for key, value in transaction.appends():
            final = self.final(key)
            wrote = f"{transaction} ({transaction.outcome}) appended {value} to {key}"
            if value not in final:
                yield Anomaly("lost write", f"{wrote}, which ends as {list(final)}")
                continue
            if final.index(value) < previous.get(key, 0):
                yield Anomaly("reordered writes", f"{wrote} last, which ends as {list(final)}")
            previous[key] = final.index(value)

    def check_read(self, reader: Transaction, read: Read) -> Iterator[Anomaly]:
        values, final = read.of_others, self.final(read.key)
        last = self.writer.get(values[-1]) if values else None
        if values + read.own != read.values or last is reader:
            kind, but = "own writes", f"it had appended {list(read.own)}"
        elif values != final[: len(values)]:
            if worse := list(self.check_values(str(reader), read.key, values)):
                yield from worse
                return
            kind, but = "diverging lists", f"it ends as {list(final)}"
        elif last and values != final and self.writer.get(final[len(values)]) is last:
            kind, but = "G1b", f"{last} went on to append {final[len(values)]}"
        else:
            return
        yield Anomaly(kind, f"{reader} read {read.key} = {list(read.values)}, but {but}")
