"""The load, and the checks of what it is told.

Transfers move money between accounts, and are recorded in a table without a primary key. Each
partition also has a counter. Two primaries of one partition would hand out one of its values twice.
"""

from __future__ import annotations

import itertools
import random
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable

from harness.libpq import Connection, DatabaseError, Result

from .servers import Node, Violation

PARTITIONS = 8
ACCOUNTS = 200
OPENING_BALANCE = 1000
PAUSE = 0.05

# After these a transaction has not committed, if its session lives on.
NOT_COMMITTED = {"40001", "08001", "08006", "55000", "57P03"}
OUTCOME_UNKNOWN = {"08007", "57P01"}

SCHEMA = f"""
    CREATE ZONE bank WITH REPLICAS=2, PARTITIONS={PARTITIONS};
    CREATE TABLE account (id int PRIMARY KEY, balance int) ZONE bank;
    CREATE TABLE transfer (id int, payer int, payee int, amount int) COLOCATE BY (id) ZONE bank;
    CREATE INDEX ON transfer (id);
    CREATE TABLE counter (id int PRIMARY KEY, n int) ZONE bank;
    CREATE TABLE probe (id int PRIMARY KEY, n int) ZONE bank;
    INSERT INTO account SELECT id, {OPENING_BALANCE} FROM generate_series(1, {ACCOUNTS}) id"""


class Client:
    """A session that reconnects, and sorts outcomes into acknowledged, failed and unknown."""

    def __init__(self, bank: Bank, node: Node) -> None:
        self.bank = bank
        self.node = node
        self.connection: Connection | None = None
        self.sent = threading.Event()

    def close(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = None

    def run(self, sql: str) -> tuple[str, Result]:
        try:
            self.connection = self.connection or self.node.connect()
        except DatabaseError as error:
            self.sent.set()
            return "failed", Result(error=str(error))
        self.connection.send(sql)
        self.sent.set()
        result = self.connection.result(sql)
        if not result.error:
            return "acknowledged", result

        if result.sqlstate not in NOT_COMMITTED | OUTCOME_UNKNOWN:
            self.bank.violate(f"{self.node.name} gave {result.sqlstate}: {result.error}\nin: {sql}")
        self.bank.count(f"error {result.sqlstate}")
        in_block = sql.startswith("BEGIN")
        if self.connection.execute("ROLLBACK" if in_block else "").error:
            self.close()
        certain = self.connection and result.sqlstate in NOT_COMMITTED
        return "failed" if certain else "unknown", result


class Bank:
    def __init__(self, nodes: list[Node], seed: int) -> None:
        self.nodes = nodes
        self.seed = seed
        self.lock = threading.Lock()
        self.stopping = threading.Event()
        self.threads: list[threading.Thread] = []
        self.violations: list[str] = []
        self.counts: Counter[str] = Counter()
        self.transfer_ids = itertools.count(1)
        self.transfers: dict[str, list[int]] = {"acknowledged": [], "failed": [], "unknown": []}

        nodes[0].values(SCHEMA)
        keys = nodes[0].values(
            """SELECT min(id) FROM generate_series(1, 1000) id
               GROUP BY colocate.partition_of('counter', id)"""
        )
        rows = ", ".join(f"({key}, 0)" for key in keys)
        nodes[0].values(f"INSERT INTO counter VALUES {rows}; INSERT INTO probe VALUES {rows}")
        self.keys = sorted(map(int, keys))
        self.handed_out: dict[int, set[int]] = {key: set() for key in self.keys}
        self.highest = dict.fromkeys(self.keys, 0)
        self.unknown_increments: Counter[int] = Counter()

    def violate(self, what: str) -> None:
        self.violations.append(f"{time.strftime('%H:%M:%S', time.gmtime())} {what}")

    def raise_violations(self) -> None:
        if self.violations:
            raise Violation("\n".join(self.violations[:20]))

    def count(self, what: str) -> None:
        with self.lock:
            self.counts[what] += 1

    def transfer(self, client: Client, chance: random.Random) -> None:
        with self.lock:
            number = next(self.transfer_ids)
        payer, payee = chance.sample(range(1, ACCOUNTS + 1), 2)
        amount = chance.randint(1, 100)
        # In the order of the accounts, so that there are no deadlocks.
        updates = "".join(
            f"UPDATE account SET balance = balance + {change} WHERE id = {account}; "
            for account, change in sorted([(payer, -amount), (payee, amount)])
        )
        record = f"INSERT INTO transfer VALUES ({number}, {payer}, {payee}, {amount})"
        outcome, _ = client.run(f"BEGIN; {updates}{record}; COMMIT")
        self.transfers[outcome].append(number)
        self.count(f"transfers {outcome}")

    def increment(self, client: Client, key: int) -> None:
        before = self.highest[key]
        outcome, result = client.run(f"UPDATE counter SET n = n + 1 WHERE id = {key} RETURNING n")
        self.count(f"increments {outcome}")
        with self.lock:
            if outcome == "unknown":
                self.unknown_increments[key] += 1
            if outcome != "acknowledged":
                return
            value = only_number(result)
            if value <= before or value in self.handed_out[key]:
                self.violate(
                    f"two primaries or a lost write: {client.node.name} raised counter {key} to "
                    f"{result.rows}, which was taken; {before} had been acknowledged before"
                )
            self.handed_out[key].add(value)
            self.highest[key] = max(self.highest[key], value)

    def read_counter(self, client: Client, key: int) -> None:
        before = self.highest[key]
        outcome, result = client.run(f"SELECT n FROM counter WHERE id = {key}")
        if outcome == "acknowledged":
            self.count("counters read")
            if only_number(result) < before:
                self.violate(
                    f"stale read: {client.node.name} has {result.rows} in counter {key}, "
                    f"after {before} was acknowledged"
                )

    def audit(self, client: Client) -> None:
        latest = self.transfers["acknowledged"][-5:]
        outcome, result = client.run(
            f"SELECT sum(balance), count(*), (SELECT count(*) FROM transfer "
            f"WHERE id IN ({', '.join(map(str, [0, *latest]))})) FROM account"
        )
        if outcome == "acknowledged":
            self.count("totals read")
            expected = tuple(map(str, (ACCOUNTS * OPENING_BALANCE, ACCOUNTS, len(latest))))
            if result.rows != [expected]:
                self.violate(
                    f"{client.node.name} has {result.rows} as total, accounts and number of the "
                    f"acknowledged transfers {latest}, and not {expected}"
                )

    def write(self, client: Client, chance: random.Random) -> None:
        if chance.random() < 0.5:
            self.transfer(client, chance)
        else:
            self.increment(client, chance.choice(self.keys))

    def read(self, client: Client, chance: random.Random) -> None:
        if chance.random() < 0.3:
            self.audit(client)
        else:
            self.read_counter(client, chance.choice(self.keys))

    def in_background(self, action: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                action()
            except Exception:
                self.violate(traceback.format_exc())

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def start_client(self, node: Node, step: Callable[[Client, random.Random], None]) -> None:
        def work() -> None:
            chance = random.Random(f"{self.seed} {node.name} {step.__name__}")
            client = Client(self, node)
            while not self.stopping.wait(chance.uniform(0, 2 * PAUSE)):
                step(client, chance)
            client.close()

        self.threads.append(self.in_background(work))

    def open(self) -> None:
        for node in self.nodes:
            self.start_client(node, self.write)
            self.start_client(node, self.read)

    def close(self) -> None:
        self.stopping.set()
        for thread in self.threads:
            thread.join()

    def check_books(self, node: Node) -> None:
        recorded = Counter(map(int, node.values("SELECT id FROM transfer")))
        acknowledged = set(self.transfers["acknowledged"])
        possible = acknowledged.union(self.transfers["unknown"])
        findings = {
            "acknowledged transfers are lost": sorted(acknowledged - set(recorded)),
            "failed transfers took effect": sorted(set(recorded) - possible),
            "transfers are doubled": [number for number, times in recorded.items() if times > 1],
        }
        balances = dict.fromkeys(range(1, ACCOUNTS + 1), OPENING_BALANCE)
        for row in node.values("SELECT payer, payee, amount FROM transfer"):
            payer, payee, amount = map(int, row.split())
            balances[payer] -= amount
            balances[payee] += amount
        actual = set(node.values("SELECT id, balance FROM account"))
        findings["balances disagree with the transfers"] = [
            account for account, balance in balances.items() if f"{account} {balance}" not in actual
        ]
        for what, numbers in findings.items():
            if numbers:
                self.violate(f"on {node.name}, {len(numbers)} {what}: {numbers[:10]}")

        for key in self.keys:
            value = int(node.values(f"SELECT n FROM counter WHERE id = {key}")[0])
            most = len(self.handed_out[key]) + self.unknown_increments[key]
            if not self.highest[key] <= value <= most:
                self.violate(
                    f"on {node.name}, counter {key} is {value}, "
                    f"and not between {self.highest[key]} and {most}"
                )


def only_number(result: Result) -> int:
    """The value of a result's one row; lower than any counter if the row is missing or doubled."""
    return int(result.rows[0][0] or -1) if len(result.rows) == 1 else -1
