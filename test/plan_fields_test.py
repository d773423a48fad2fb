#!/usr/bin/env python3
"""Check plan_wire.c's list of the fields that hold OIDs against PostgreSQL's headers.

An OID in a field that is missing from the list would reach another node unchanged, and mean
another object there.  So each such field must be listed, or have a reason here why it need not be.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness.installation import ROOT, Installation

# A plan may hold any node of the first two headers, but only these of the third.
PARSE_NODES = (
    "RangeTblEntry RTEPermissionInfo RangeTblFunction TableSampleClause WithCheckOption "
    "SortGroupClause GroupingSet MergeAction"
).split()

# Nodes, or single fields, that need no translation.
EXEMPT = {
    "ForeignScan": "a fragment scans only distributed tables",
    "NextValueExpr": "it is not shippable",
    "InferenceElem": "the planner turns it into arbiterIndexes",
    "OnConflictExpr.constraint": "the planner turns it into arbiterIndexes",
    "PlannedStmt.relationOids": "a fragment has the coordinator's OIDs there on purpose",
    "Hash.skewTable": "a fragment has it cleared",
    "TargetEntry.resorigtbl": "a fragment has it cleared",
    "RangeTblEntry.checkAsUser": "a fragment names no role there but the bootstrap superuser",
    "RTEPermissionInfo.checkAsUser": "a fragment names no role there but the bootstrap superuser",
    "OpExpr.args": "it holds expressions",
    "SubLink.operName": "it holds names",
}

STRUCT = re.compile(r"^(?:typedef )?struct (\w+)\n\{(.*?)^\}", re.M | re.S)

# A field with the comment on the lines above it, and the one beside it.
COMMENT = r"/\*(?:(?!\*/).)*\*/"
FIELD = re.compile(
    rf"(?:^\t({COMMENT})\n)?"
    rf"^\t(\w+)[\s*]+(\w+)[^;\n]*(?:\n\t+pg_node_attr[^;]*)?;[ \t]*({COMMENT})?",
    re.M | re.S,
)

# Only its name or its comment tells what a List holds.
LIST_OF_OIDS = re.compile(r"oid|collation|operator|opfamil|types\b", re.I)


def oid_fields(headers: Path) -> Iterator[tuple[str, str]]:
    for header in ("plannodes.h", "primnodes.h", "parsenodes.h"):
        for node, body in STRUCT.findall((headers / header).read_text()):
            if header == "parsenodes.h" and node not in PARSE_NODES:
                continue
            for above, kind, name, beside in FIELD.findall(body):
                if kind in ("Oid", "RegProcedure") or (
                    kind == "List" and LIST_OF_OIDS.search(f"{name} {above} {beside}")
                ):
                    yield node, name


def main() -> int:
    # A private copy of PostgreSQL has no headers, but its psql is a link to the original's.
    psql = Installation.find(os.environ.get("PG_CONFIG", "pg_config")).bindir / "psql"
    command = [str(psql.resolve().with_name("pg_config")), "--includedir-server"]
    headers = Path(subprocess.check_output(command, text=True).strip()) / "nodes"
    source = next((ROOT / "src").rglob("plan_wire.c")).read_text()
    listed = set(re.findall(r":(\w+) ", source.partition("oid_fields[]")[2].partition("};")[0]))
    fields = list(oid_fields(headers))

    problems = [
        f"{node}.{name} may hold OIDs, but plan_wire.c does not list it"
        for node, name in fields
        if name not in listed and node not in EXEMPT and f"{node}.{name}" not in EXEMPT
    ]
    for known in (("Var", "vartype"), ("Sort", "collations"), ("RowCompareExpr", "opnos")):
        if known not in fields:
            problems.append(f"this test no longer finds {'.'.join(known)} in the headers")
    print("\n".join(problems) or f"{len(fields)} fields are accounted for")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
