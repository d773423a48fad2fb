"""TPC-DS with a tenth of scale 1's fact rows, from a kit that is kept elsewhere."""

from __future__ import annotations

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .random_work import QUERY_CANCELED
from .systems import System, Table
from .workloads import Workload

PREFIX = "ds_"  # of the tables' names, as other work has a customer too
MOST_SECONDS = 2

# Each fact table's colocation key, and the column whose multiples of ten are kept.  A return is
# kept with its sale.
FACTS = {
    "store_sales": ("ss_item_sk", "ss_ticket_number"),
    "store_returns": ("sr_item_sk", "sr_ticket_number"),
    "catalog_sales": ("cs_item_sk", "cs_order_number"),
    "catalog_returns": ("cr_item_sk", "cr_order_number"),
    "web_sales": ("ws_item_sk", "ws_order_number"),
    "web_returns": ("wr_item_sk", "wr_order_number"),
    "inventory": ("inv_item_sk", "inv_item_sk"),
}

# The other tables are on every node.
KEYS = {
    "item": "i_item_sk",
    "customer": "c_customer_sk",
    "customer_address": "ca_address_sk",
    **{name: key for name, (key, _) in FACTS.items()},
}

ENDS_OF_UNNAMED_SUBQUERIES = [
    r"from catalog_sales\)(?=\),)",  # query 2
    r"d3.d_year between \d+ AND \d+ \+ 2\)(?=\s+where)",  # 14
    r"group by c_customer_sk\)(?=\),)",  # 23
    r"from best_ss_customer\)\)",  # 23
    r"currency_rank <= 10\s+\)\s+\)",  # 49
]


@dataclass
class Query(Workload):
    kit: Path = Path()

    def prepare(self, system: System, folder: Path) -> None:
        rows = folder / "tpcds"
        if not rows.exists():
            generate(self.kit, rows, self.tables)
        for table in self.tables:
            if table.name not in system.tables:
                system.create(table)
                load(system, table.name, rows / f"{table.name.removeprefix(PREFIX)}.dat")

    def takes_too_long(self, system: System, folder: Path) -> bool:
        """Some take PostgreSQL many minutes, in a nested loop or a subquery for each row."""
        self.prepare(system, folder)
        with system.connect() as db:
            db.rows(f"SET statement_timeout = '{MOST_SECONDS}s'")
            return db.execute(self.script).sqlstate == QUERY_CANCELED


def generate(kit: Path, folder: Path, tables: list[Table]) -> None:
    folder.mkdir()
    command = [str(kit / "dsdgen"), "-scale", "1", "-terminate", "n", "-dir", str(folder)]
    subprocess.run(command, cwd=kit, check=True, capture_output=True)
    for table in tables:
        name = table.name.removeprefix(PREFIX)
        if name in FACTS:
            columns = re.findall(r"^\s*(\w+)", table.columns, re.M)
            keep_tenth(folder / f"{name}.dat", columns.index(FACTS[name][1]))


def keep_tenth(rows: Path, column: int) -> None:
    with rows.open("rb") as lines:
        kept = [line for line in lines if line.split(b"|", column + 1)[column].endswith(b"0")]
    rows.write_bytes(b"".join(kept))


def load(system: System, name: str, rows: Path) -> None:
    options = "DELIMITER '|', NULL '', ENCODING 'LATIN1'"
    system.program("psql", "-Xc", f"\\copy {name} FROM {rows} ({options})")
    with system.connect() as db:
        db.rows(f"VACUUM ANALYZE {name}")


def for_postgres(text: str, tables: list[str]) -> str:
    """The template's first query, in PostgreSQL's dialect and with our names for the tables."""
    text = re.sub(r"--.*", "", text).split(";")[0]
    text = re.sub(r"([+-]) *(\d+) +days", r"\1 interval '\2 days'", text)

    # ORDER BY takes an output column's name only by itself, not within an expression.
    if level := re.search(r"(grouping\(\w+\) *\+ *grouping\(\w+\)) as lochierarchy", text):
        text = text.replace("when lochierarchy", f"when {level[1]}")

    # PostgreSQL 15 wants a name for each subquery in FROM.
    text = re.sub(rf"({'|'.join(ENDS_OF_UNNAMED_SUBQUERIES)})", r"\1 x", text)
    return re.sub(rf"(?<!')\b({'|'.join(tables)})\b", rf"{PREFIX}\1", text)


def template_text(kit: Path, number: int) -> str:
    command = [str(kit / "dsqgen"), "-DIRECTORY", "../query_templates", "-DIALECT", "netezza"]
    command += ["-TEMPLATE", f"query{number}.tpl", "-SCALE", "1", "-QUALIFY", "Y", "-FILTER", "Y"]
    return subprocess.run(command, cwd=kit, check=True, capture_output=True, text=True).stdout


def workloads(kit: Path) -> list[Workload]:
    """The kit is the folder with tpcds.sql, and with dsdgen and dsqgen built."""
    found = re.findall(r"create table (\w+)\s*\((.*?)\);", (kit / "tpcds.sql").read_text(), re.S)
    columns = {name: text for name, text in found if name != "dbgen_version"}
    tables = [Table(PREFIX + name, text, KEYS.get(name)) for name, text in columns.items()]
    return [
        Query(f"TPC-DS {n}", tables, for_postgres(template_text(kit, n), list(columns)), kit=kit)
        for n in range(1, 100)
    ]
