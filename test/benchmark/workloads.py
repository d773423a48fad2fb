"""What is measured."""

from __future__ import annotations

import hashlib
import re
import time
from dataclasses import dataclass, field
from pathlib import Path

from .systems import System, Table


@dataclass
class Workload:
    """A pgbench script, run with prepared statements."""

    name: str
    tables: list[Table]
    script: str
    clients: int = 1
    ranges: dict[str, int] = field(default_factory=dict)  # each variable's highest value

    def prepare(self, system: System, folder: Path) -> None:
        for table in self.tables:
            system.create(table)

    def statements(self, fraction: float) -> list[str]:
        """The script, with each variable at this fraction of its range."""
        text = self.script
        for name, highest in self.ranges.items():
            text = re.sub(rf":{name}\b", str(1 + int(fraction * (highest - 1))), text)
        return [statement for statement in text.split(";") if statement.strip()]

    def answer(self, system: System, folder: Path) -> str:
        """A digest of what the script returns, before any timed run has changed the tables."""
        commands = [f"--command={statement}" for statement in self.statements(0.5)]
        output = system.program("psql", "-XAt", "--set=ON_ERROR_STOP=1", *commands)
        return hashlib.sha256("\n".join(sorted(output.splitlines())).encode()).hexdigest()

    def milliseconds(self, system: System, folder: Path, seconds: int) -> float:
        """The mean time of a transaction.  The first of each client is left out, as it connects."""
        script = folder / "script.sql"
        draws = [f"\\set {name} random(1, {highest})\n" for name, highest in self.ranges.items()]
        script.write_text("".join(draws) + self.script + "\n")
        options = ["--no-vacuum", "--protocol=prepared", f"--client={self.clients}", "--log"]
        options += [f"--file={script}", f"--log-prefix={folder}/times"]

        for length in (f"--time={seconds}", "--transactions=3"):
            system.program("pgbench", *options, length)
            times = []
            for log in folder.glob("times.*"):
                lines = [line.split() for line in log.read_text().splitlines()]
                times += [int(line[2]) for line in lines[self.clients :]]
                log.unlink()
            if times:
                break
        return sum(times) / len(times) / 1000

    def round_trips(self, system: System) -> float | None:
        """For each transaction, once the links are open."""
        samples = 20 if self.ranges else 1
        commands = [
            f"--command={statement}"
            for sample in range(samples)
            for statement in self.statements(sample / samples)
        ]
        commands.append("--command=SELECT 'round trips ' || colocate.round_trips()")
        output = system.program("psql", "-XAt", "--set=ON_ERROR_STOP=1", *commands, *commands)
        first, second = map(int, re.findall(r"^round trips (\d+)$", output, re.M))
        return (second - first) / samples


class Load(Workload):
    """COPY of the script's rows into an empty table."""

    def file(self, folder: Path) -> Path:
        return folder / f"{hashlib.sha256(self.script.encode()).hexdigest()}.tsv"

    def prepare(self, system: System, folder: Path) -> None:
        super().prepare(system, folder)
        if not self.file(folder).exists():
            system.program("psql", "-Xc", f"\\copy ({self.script}) TO {self.file(folder)}")

    def answer(self, system: System, folder: Path) -> str:
        self.milliseconds(system, folder, 0)
        with system.connect() as db:
            return repr(db.rows(f"SELECT sum(hashtext(t::text)) FROM {self.tables[-1].name} t"))

    def milliseconds(self, system: System, folder: Path, seconds: int) -> float:
        name = self.tables[-1].name
        system.program("psql", "-Xc", f"TRUNCATE {name}")
        start = time.monotonic()
        system.program("psql", "-Xc", f"\\copy {name} FROM {self.file(folder)}")
        return (time.monotonic() - start) * 1000

    def round_trips(self, system: System) -> float | None:
        return None


def series(count: int, columns: str) -> str:
    return f"SELECT {columns} FROM generate_series(1, {count}) i"


def accounts(name: str, replicas: int = 1) -> Table:
    columns = "id int PRIMARY KEY, balance int, filler char(84)"
    return Table(name, columns, "id", series(100_000, "i, 0, ''"), replicas)


def shop(name: str, customers: int, orders: int) -> list[Table]:
    return [
        Table(
            f"{name}_customer",
            "id int PRIMARY KEY, region int, name text",
            "id",
            series(customers, "i, i % 20, 'customer ' || i"),
        ),
        Table(
            f"{name}_order",
            "id int, customer int, amount int, note text, PRIMARY KEY (customer, id)",
            "customer",
            series(orders, f"i, i % {customers} + 1, hashint4(i) & 1048575, 'order ' || i"),
        ),
    ]


def revenue(name: str) -> str:
    return (
        f"SELECT c.region, count(*), sum(o.amount) FROM {name}_customer c "
        f"JOIN {name}_order o ON o.customer = c.id GROUP BY c.region"
    )


def strangers(name: str, rows: int) -> Workload:
    """A join of two tables, on the key of neither."""
    tables = [
        Table(
            f"{side}_{rows}",
            "id int PRIMARY KEY, other int, v int",
            "id",
            series(rows, f"i, i::bigint * {step} % {rows}, i % 100"),
        )
        for side, step in (("left", 7), ("right", 11))
    ]
    query = f"SELECT count(*), sum(l.v + r.v) FROM left_{rows} l JOIN right_{rows} r USING (other)"
    return Workload(name, tables, query)


def point(name: str, table: Table, statement: str) -> Workload:
    return Workload(name, [table], statement.format(table.name), 4, {"id": 100_000})


def tpcb() -> Workload:
    tables = [
        accounts("account"),
        Table("teller", "id int PRIMARY KEY, balance int", "id", series(100, "i, 0")),
        Table("branch", "id int PRIMARY KEY, balance int", "id", series(10, "i, 0")),
        Table("history", "account int, teller int, branch int, delta int, at timestamp", "account"),
    ]
    script = """BEGIN;
        UPDATE account SET balance = balance + :delta WHERE id = :id;
        SELECT id, filler FROM account WHERE id = :id;
        UPDATE teller SET balance = balance + :delta WHERE id = :teller;
        UPDATE branch SET balance = balance + :delta WHERE id = :branch;
        INSERT INTO history VALUES (:id, :teller, :branch, :delta, CURRENT_TIMESTAMP);
        END;"""
    ranges = {"id": 100_000, "teller": 100, "branch": 10, "delta": 5000}
    return Workload("tpcb-like", tables, script, 4, ranges)


def chains(rows: int) -> list[Workload]:
    """The same work on tracks that are placed by their album's row, and by a hash of its key."""
    albums = rows // 10
    columns = "id int, album int, name text, PRIMARY KEY (album, id)"
    tracks = series(rows, f"i, (hashint4(i) & 2147483647) % {albums}, 'track ' || i")
    album = Table(
        "album",
        "id int, artist int, PRIMARY KEY (id, artist)",
        "artist",
        series(albums, "i - 1, i / 5"),
    )
    work: list[Workload] = []
    for name, parent in (("hashed", ""), ("chained", "album(id)")):
        filled = Table(f"track_{name}", columns, "album", tracks, parent=parent)
        empty = Table(f"new_{name}", columns, "album", parent=parent)
        lookup = f"SELECT * FROM {filled.name} WHERE album = :album"
        work += [
            Workload(f"{name} lookup", [album, filled], lookup, 1, {"album": 200}),
            Load(f"{name} COPY in key order", [album, empty], f"{tracks} ORDER BY 2"),
            Load(f"{name} COPY in any order", [album, empty], tracks),
        ]
    return work


def workloads(scale: float) -> list[Workload]:
    """The scale multiplies the rows of the large tables."""
    million = int(1_000_000 * scale)
    small, large = shop("small", 1000, 5000), shop("large", million // 5, 2 * million)
    read = "SELECT id, filler FROM {} WHERE id = :id"
    write = "UPDATE {} SET balance = balance + 1 WHERE id = :id"
    loaded = Table("loaded", large[1].columns, "customer")
    return [
        point("point SELECT", accounts("account"), read),
        point("point UPDATE", accounts("account"), write),
        point("point UPDATE, 2 replicas", accounts("account_twice", 2), write),
        tpcb(),
        Workload("count(*) of 5,000", small, "SELECT count(*) FROM small_order"),
        Workload("small colocated join", small, revenue("small")),
        Workload("large colocated join", large, revenue("large")),
        strangers("large join off the keys", million),
        strangers("small join off the keys", 100),
        Workload("top 10", large, "SELECT * FROM large_order ORDER BY amount DESC, id LIMIT 10"),
        Workload("SELECT *", large, "SELECT * FROM large_order"),
        Load("COPY", [loaded], large[1].rows),
        point("local point SELECT", accounts("account_local", 0), read),
        *chains(million),
    ]
