"""The transactions that a seed stands for."""

from __future__ import annotations

import itertools
import random
import threading
from collections import Counter

from . import tables
from .records import SERIALIZABLE, Append, Key
from .session import AUTOCOMMIT, Session, record

WINDOW = 6
APPENDS_PER_KEY = 8


class Keys:
    """Each table has a window of keys in use. It slides, so lists stay short and rows are new."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.appends: Counter[str] = Counter()
        self.values = itertools.count(1)

    def window(self, table: str) -> list[Key]:
        first = self.appends[table] // APPENDS_PER_KEY
        return [Key(table, number) for number in range(first, first + WINDOW)]

    def append_to(self, key: Key) -> Append:
        with self.lock:
            self.appends[key.table] += 1
            return Append(key, next(self.values))


class Client:
    """Its roles each run one transaction."""

    def __init__(self, session: Session, keys: Keys, usable: list[str], seed: int) -> None:
        self.session = session
        self.keys = keys
        self.tables = usable
        self.unreplicated = [table for table in usable if table in ("single", tables.ORDINARY)]
        self.chance = random.Random(f"{seed} {session.name}")

    def sprint(self, number: int) -> None:
        """Commits on one node each, in quick succession, whose order a snapshot can get wrong."""
        with self.session.transaction(number, AUTOCOMMIT):
            self.append(self.some_keys(1, self.unreplicated)[0])

    def glance(self, number: int) -> None:
        """A read of all that the sprinters write."""
        with self.session.transaction(number, AUTOCOMMIT):
            self.read([key for table in self.unreplicated for key in self.keys.window(table)])

    def watch(self, number: int) -> None:
        """Reads of many keys of several tables at once."""
        forms = [AUTOCOMMIT, AUTOCOMMIT, "BEGIN READ ONLY"]
        if self.session.level == SERIALIZABLE:
            forms.append("BEGIN READ ONLY DEFERRABLE")
        form = self.chance.choice(forms)
        with self.session.transaction(number, form):
            for _ in range(1 if form == AUTOCOMMIT else self.chance.randint(1, 2)):
                others = self.chance.sample(self.tables, self.chance.randint(0, 2))
                names = list(dict.fromkeys(["single", *others]))
                self.chance.shuffle(names)
                keys = [key for table in names for key in self.keys.window(table)]
                if form != AUTOCOMMIT and self.chance.random() < 0.5:
                    self.read_by_cursor(keys)
                else:
                    self.read(keys)

    def mix(self, number: int) -> None:
        """Reads and writes of one row, one table or several."""
        names = self.chance.sample(self.tables, self.chance.choice([1, 1, 2, 3]))
        keys = self.some_keys(self.chance.choice([1, 2, 2, 3, 4]), names)
        if self.chance.random() < 0.2:
            with self.session.transaction(number, AUTOCOMMIT):
                self.chance.choice([self.read, self.append_to_all])(keys)
            return
        # Locks are taken in the order of the keys, so that deadlocks are rare.
        written = sorted(self.chance.choices(keys, k=self.chance.randint(1, 2)))
        with self.session.transaction(number, "BEGIN"):
            for key in written:
                self.look_around(keys)
                if self.chance.random() < 0.2:
                    self.write_in_savepoint(key, keys)
                else:
                    self.write(key)
            if self.chance.random() < 0.4:
                self.look_around(keys)

    def some_keys(self, count: int, names: list[str]) -> list[Key]:
        return self.chance.sample([key for name in names for key in self.keys.window(name)], count)

    def look_around(self, keys: list[Key]) -> None:
        way = self.chance.random()
        if way < 0.5:
            self.read(self.chance.sample(keys, self.chance.randint(1, len(keys))))
        elif way < 0.7:
            self.read(self.keys.window(self.chance.choice(keys).table))
        elif way < 0.8:
            self.read_by_cursor(keys)

    def read(self, keys: list[Key]) -> None:
        self.session.run("read", tables.read(keys, self.chance), keys)

    def read_by_cursor(self, keys: list[Key]) -> None:
        """A later statement comes between its rows, and must not have an older snapshot."""
        session = self.session
        statement, own = session.begin_statement("cursor"), session.own_appends()
        session.execute(f"DECLARE c CURSOR FOR {tables.read(keys, self.chance)}")
        rows = session.execute("FETCH 1 FROM c") if self.chance.random() < 0.7 else []
        if self.chance.random() < 0.5:
            self.read([self.chance.choice(keys)])
        rows += session.execute("FETCH ALL FROM c")
        record(statement, keys, rows, own)
        session.execute("CLOSE c")

    def append(self, key: Key) -> None:
        append = self.keys.append_to(key)
        if key.table == tables.ROUTED and self.chance.random() < 0.5:
            self.session.run("call", tables.call(append), [key], [append])
        else:
            self.session.run("upsert", tables.upsert([append], self.chance), [key], [append])

    def append_to_all(self, keys: list[Key]) -> None:
        keys = sorted(key for key in keys if key.table == keys[0].table)
        appends = [self.keys.append_to(key) for key in keys]
        self.session.run("upsert", tables.upsert(appends, self.chance), keys, appends)

    def write(self, key: Key) -> None:
        way = self.chance.random()
        if way < 0.5:
            self.append(key)
        elif way < 0.6:
            self.session.run("lock", tables.lock(key), [key])
        else:
            append = self.keys.append_to(key)
            if not self.session.run("update", tables.update(append), [key], [append]):
                self.session.run("insert", tables.insert([append], self.chance), [key], [append])

    def write_in_savepoint(self, key: Key, keys: list[Key]) -> None:
        statements = self.session.current.statements
        before = len(statements)
        self.session.execute("SAVEPOINT s")
        self.write(key)
        self.look_around(keys)
        if self.chance.random() < 0.5:
            self.session.execute("ROLLBACK TO s")
            for statement in statements[before:]:
                statement.undone = True
        self.session.execute("RELEASE s")
