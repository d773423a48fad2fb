"""PgBouncer in transaction mode, where clients of several users take turns on few sessions."""

import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psycopg

PASSWORD = os.environ["PGPASSWORD"]
USERS = ["alice", "bob"]
POOLS = ["node1", "node2", "node3"]
SCHEMA = f"""
CREATE ROLE alice LOGIN PASSWORD '{PASSWORD}';
CREATE ROLE bob LOGIN PASSWORD '{PASSWORD}';
CREATE ROLE auditor BYPASSRLS ROLE alice;
CREATE TABLE note (tenant int, id serial, author name DEFAULT current_user,
                   written timestamptz DEFAULT '2024-02-29 23:00+00', PRIMARY KEY (tenant, id));
ALTER TABLE note ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON note USING (tenant = nullif(current_setting('app.tenant', true), '')::int);
GRANT SELECT, INSERT ON note TO PUBLIC;
GRANT USAGE ON note_id_seq TO PUBLIC;
"""
SETTINGS = """
[pgbouncer]
unix_socket_dir = {folder}
listen_port = 6432
auth_type = scram-sha-256
auth_file = {folder}/users
pool_mode = transaction
default_pool_size = 1
server_reset_query = DISCARD ALL
server_reset_query_always = {discard:d}
log_connections = 0
log_disconnections = 0
[databases]
"""


@contextmanager
def pgbouncer(discard):
    """Yields a function that connects through it. Its only socket is in a private folder."""
    with tempfile.TemporaryDirectory() as folder:
        settings = SETTINGS.format(folder=folder, discard=discard)
        for pool, port in zip(POOLS, os.environ["PORTS"].split()):
            settings += f"{pool} = host=127.0.0.1 port={port} dbname={os.environ['PGDATABASE']}\n"
        Path(folder, "settings").write_text(settings)
        Path(folder, "users").write_text("".join(f'"{user}" "{PASSWORD}"\n' for user in USERS))
        account = "nobody" if os.geteuid() == 0 else None
        if account:
            shutil.chown(folder, account)

        def connect(pool, user):
            return psycopg.connect(
                host=folder,
                port=6432,
                dbname=pool,
                user=user,
                autocommit=True,
                prepare_threshold=None,
            )

        command = ["pgbouncer", f"{folder}/settings"]
        with subprocess.Popen(command, user=account, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert any("process up" in line for line in process.stderr), "it did not start"
                yield connect
            finally:
                process.terminate()


def outcome(connection, sql):
    try:
        return connection.execute(sql).fetchall()
    except psycopg.Error as error:
        return error.sqlstate


def tenants(connect):
    def work(tenant):
        user = USERS[tenant % 2]
        with connect(POOLS[tenant % 3], user) as connection:
            ids = []
            for i in range(8):
                with connection.transaction(force_rollback=i == 3):
                    connection.execute(f"SET LOCAL app.tenant = {tenant}")
                    connection.execute("INSERT INTO note (tenant) VALUES (%s)", (tenant,))
                    ids += outcome(connection, "SELECT lastval()")
                    assert outcome(connection, "SELECT DISTINCT tenant, author FROM note") == [
                        (tenant, user)
                    ]
                assert outcome(connection, "SELECT count(*) FROM note") == [(0,)]
            return ids

    with ThreadPoolExecutor(12) as pool:
        ids = sum(pool.map(work, range(12)), [])
    print("ids", len(ids), "distinct", len(set(ids)))


def turns(connect):
    """Two clients share a session, and so its backends on the other nodes."""
    with connect("node2", "alice") as east, connect("node2", "alice") as west:
        east.execute("SET TimeZone = 'Asia/Tokyo'")
        west.execute("SET TimeZone = 'America/Lima'")
        for connection in (east, west, east):
            with connection.transaction():
                connection.execute("SET LOCAL ROLE auditor")
                print(outcome(connection, "SELECT written::date, count(*) FROM note GROUP BY 1"))
            print(outcome(connection, "DELETE FROM note RETURNING id"))
        outcome(east, "SELECT nextval('note_id_seq')")
        for function in ("lastval()", "currval('note_id_seq')"):
            print(function, outcome(west, f"SELECT {function} > 0"))


def main():
    with psycopg.connect(autocommit=True) as connection:
        connection.execute(SCHEMA)
    for discard in (False, True):
        with pgbouncer(discard) as connect:
            tenants(connect)
            turns(connect)


if __name__ == "__main__":
    main()
