"""pgbench: its ways to fill the tables, and its built-in scripts on every node at once."""

import os
import re
import subprocess

PORTS = os.environ["PORTS"].split()
SCRIPTS = ["--builtin=tpcb-like", "--builtin=simple-update", "--builtin=select-only"]
SOUND = """
SELECT (SELECT count(*) FROM pgbench_accounts),
       (SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND conname ~ '^pgbench'),
       (SELECT sum(abalance) FROM pgbench_accounts) = coalesce(sum(delta), 0),
       (SELECT sum(tbalance) FROM pgbench_tellers) = (SELECT sum(bbalance) FROM pgbench_branches)
FROM pgbench_history
"""


def check(history):
    found = subprocess.check_output(["psql", "-XAtc", SOUND, "-p", PORTS[-1]], text=True)
    assert found == "100000|5|t|t\n", found
    count = "SELECT count(*) > 0 FROM pgbench_history"
    found = subprocess.check_output(["psql", "-XAtc", count], text=True)
    assert found == ("t\n" if history else "f\n"), found


def main():
    for port, options in zip(PORTS, (["--foreign-keys"], ["--init-steps=dtGvpf"])):
        subprocess.run(["pgbench", "--initialize", "--quiet", "-p", port, *options], check=True)
        check(history=False)

    runs = [
        subprocess.Popen(
            ["pgbench", "-n", "-c2", "-t100", "-p", port, "-M", protocol, *SCRIPTS],
            stdout=subprocess.PIPE,
            text=True,
        )
        for port, protocol in zip(PORTS, ("simple", "extended", "prepared"))
    ]
    for run in runs:
        print(re.findall(r"actually processed: \d+/\d+", run.communicate()[0]))
        assert run.returncode == 0
    check(history=True)


if __name__ == "__main__":
    main()
