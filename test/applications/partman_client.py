"""pg_partman: making and dropping partitions through every node, while clients write and read."""

import os
import threading

import psycopg

PORTS = os.environ["PORTS"].split()
STEP = 100


def connect(number):
    return psycopg.connect(port=PORTS[number % len(PORTS)], autocommit=True)


def run(connection, sql, *arguments):
    """DDL that has waited long for a busy table may lose a deadlock, as may its writers."""
    while True:
        try:
            return connection.execute(sql, arguments or None)
        except psycopg.errors.DeadlockDetected:
            pass


class Writer(threading.Thread):
    def __init__(self, number):
        super().__init__()
        self.number, self.written, self.error = number, 0, None

    def run(self):
        try:
            with connect(self.number) as connection:
                while not done.is_set():
                    row = (self.number * 10**6 + self.written, now + self.written % STEP)
                    run(connection, "INSERT INTO event VALUES (%s, %s, 'load')", *row)
                    self.written += 1
                    run(connection, "SELECT count(*) FROM event WHERE at >= %s", now)
        except psycopg.Error as error:
            self.error = error


nodes = [connect(number) for number in range(3)]
nodes[0].execute("CREATE SCHEMA shop; CREATE EXTENSION pg_partman SCHEMA shop")
nodes[0].execute("CREATE TABLE event (id int, at int NOT NULL, kind text) PARTITION BY RANGE (at)")
nodes[0].execute("CREATE INDEX ON event (id)")
nodes[1].execute(
    f"SELECT shop.create_parent('public.event', 'at', 'native', '{STEP}', p_premake => 2)"
)
nodes[2].execute(f"UPDATE shop.part_config SET retention = '{2 * STEP}'")

now, done = 0, threading.Event()
writers = [Writer(number) for number in range(3)]
for writer in writers:
    writer.start()
for turn in range(6):
    now = turn * STEP
    run(nodes[turn % 3], "INSERT INTO event VALUES (-1, %s, 'mark')", now + STEP - 1)
    run(nodes[turn % 3], "SELECT shop.run_maintenance()")
    other = nodes[(turn + 1) % 3]
    print(other.execute("SELECT * FROM shop.show_partitions('public.event')").fetchall())
done.set()
for writer in writers:
    writer.join()

# Retention has detached the old partitions, so no row may be missing from all of them together.
tables = nodes[1].execute("SELECT tablename FROM pg_tables WHERE tablename ~ '^event_'").fetchall()
count = "SELECT count(*) FROM {} WHERE kind = 'load'"
stored = sum(nodes[2].execute(count.format(table)).fetchone()[0] for (table,) in tables)
print([writer.error for writer in writers], stored == sum(writer.written for writer in writers))

nodes[1].execute("UPDATE shop.part_config SET retention_keep_table = false, retention = '1'")
nodes[2].execute("INSERT INTO event VALUES (-1, 5000, 'stray')")
print(nodes[0].execute("SELECT shop.partition_data_id('public.event')").fetchall())
nodes[0].execute("SELECT shop.run_maintenance()")
print(nodes[1].execute("SELECT tableoid::regclass::text, * FROM event").fetchall())
