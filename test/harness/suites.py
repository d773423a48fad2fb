"""Finds the tests of each kind, and runs one."""

from __future__ import annotations

import difflib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import isolation, spec
from .cluster import TOOL, Cluster, FreshClusters, crashes_in, destroy_clusters
from .installation import ROOT, Installation
from .libpq import DatabaseError

TIMEOUT = int(os.environ.get("COLOCATE_TEST_TIMEOUT", "600"))
SKIP_STATUS = 77


class Failed(Exception):
    """The test failed; the argument says how."""


class Skipped(Exception):
    """The test cannot run here; the argument says why."""


@dataclass
class Context:
    installation: Installation
    scratch: Path
    results: Path
    clusters: FreshClusters


@dataclass(frozen=True)
class Test:
    kind: str
    path: Path
    action: Callable[[Context, Path], None]

    @property
    def name(self) -> str:
        return f"{self.kind}/{self.path.stem}"

    @property
    def runs_alone(self) -> bool:
        return "requires: a quiet machine" in self.path.read_text()

    def run(self, context: Context) -> None:
        text = self.path.read_text()
        if "requires: fault points" in text and not context.installation.has_fault_points():
            raise Skipped("built without COLOCATE_FAULT_POINTS")
        if "requires: ICU" in text and not context.installation.has_icu():
            raise Skipped("PostgreSQL was built without ICU")
        for name in re.findall(r"requires: extension (\w+)", text):
            if not context.installation.has_extension(name):
                raise Skipped(f"the extension {name} is not installed; see docs/testing.md")
        self.action(context, self.path)


def run_program(command: list[str], env: dict[str, str]) -> subprocess.CompletedProcess[str]:
    """Run a program from the project's root; end it and its children if it takes too long."""
    with subprocess.Popen(
        command,
        env=env,
        cwd=ROOT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(timeout=TIMEOUT)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise Failed(f"no end after {TIMEOUT} s\n{process.communicate()[0]}") from None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    return subprocess.CompletedProcess(command, process.returncode, output)


def keep_logs(logs: list[Path], prefix: Path) -> list[str]:
    """Save the servers' logs among the results, and return what they say of crashes."""
    logs = [log for log in logs if log.exists()]
    for log in logs:
        shutil.copyfile(log, f"{prefix}.{log.parent.name}.log")
    return crashes_in(logs)


def judge(cluster: Cluster, expected: Path, actual: Path) -> None:
    problems = keep_logs(cluster.logs(), actual.with_suffix(""))
    if expected.exists():
        old, new = (path.read_text(errors="replace").splitlines() for path in (expected, actual))
        problems += difflib.unified_diff(old, new, str(expected), str(actual), lineterm="")
    else:
        problems.append(f"no expected output; read it, then: cp {actual} {expected}")
    if problems:
        raise Failed("\n".join(problems))


def run_regress(context: Context, path: Path) -> None:
    cluster = context.clusters.next()
    variables = {"password": cluster.password}
    for node, port in cluster.ports.items():
        variables.update({node: cluster.uri(node), f"{node}_port": str(port)})
    options = shlex.join(f"--set={name}={value}" for name, value in variables.items())
    actual = context.results / "results" / f"{path.stem}.out"
    actual.parent.mkdir(exist_ok=True)
    actual.unlink(missing_ok=True)
    command = [
        str(context.installation.pg_regress),
        "--use-existing",
        "--dbname=postgres",
        f"--bindir={context.installation.bindir}",
        f"--inputdir={ROOT}",
        f"--outputdir={context.results}",
        "--launcher=" + shlex.join(["sh", "-c", f'exec "$@" {options}', "sh"]),
        path.stem,
    ]
    result = run_program(command, cluster.environment())
    if not actual.exists():
        raise Failed(result.stdout)
    judge(cluster, ROOT / "expected" / actual.name, actual)
    if result.returncode != 0:
        raise Failed(result.stdout)


def run_isolation(context: Context, path: Path) -> None:
    cluster = context.clusters.next()
    actual = context.results / "isolation" / f"{path.stem}.out"
    actual.parent.mkdir(exist_ok=True)
    output: list[str] = []
    try:
        runner = isolation.Runner(cluster, spec.parse(path.read_text()))
        output = runner.output
        runner.run()
    except (spec.SpecError, DatabaseError) as error:
        keep_logs(cluster.logs(), actual.with_suffix(""))
        raise Failed("".join(output[-10:]) + str(error)) from error
    finally:
        actual.write_text("".join(output))
    judge(cluster, path.parent / "expected" / actual.name, actual)


def run_tap(context: Context, path: Path) -> None:
    original = context.clusters.original()
    folder = context.scratch / "tap"
    folder.mkdir()
    output = context.results / "tap" / path.stem
    output.parent.mkdir(exist_ok=True)
    env = {
        **os.environ,
        "PG_CONFIG": context.installation.pg_config,
        "COLOCATE_CLUSTER": str(TOOL),
        "COLOCATE_PYTHON": sys.executable,
        "COLOCATE_TEST_DIR": str(folder),
        "COLOCATE_ORIGINAL": str(original),
        "COLOCATE_WITHOUT_ETCD": context.installation.etcd_obstacle() or "",
        "COLOCATE_WITHOUT_HTTP": context.installation.http_obstacle() or "",
    }
    try:
        result = run_program(["prove", "--norc", "-v", "-Itest/perl", str(path)], env)
    finally:
        crashes = [
            crash
            for cluster in sorted(folder.iterdir())
            for crash in keep_logs(
                sorted(cluster.glob("node*/server.log")), Path(f"{output}.{cluster.name}")
            )
        ]
        destroy_clusters(folder)
        shutil.rmtree(folder)
    Path(f"{output}.out").write_text(result.stdout)
    if result.returncode != 0 or crashes:
        lines = [line for line in result.stdout.splitlines() if not line.startswith("ok ")]
        raise Failed("\n".join(crashes + lines))
    if "Result: NOTESTS" in result.stdout:
        raise Skipped(result.stdout.partition("skipped: ")[2].partition("\n")[0])


def run_python(context: Context, path: Path) -> None:
    env = {
        **os.environ,
        "PG_CONFIG": context.installation.pg_config,
        "TMPDIR": str(context.scratch),
    }
    result = run_program([sys.executable, str(path)], env)
    output = context.results / "python" / f"{path.stem}.out"
    output.parent.mkdir(exist_ok=True)
    output.write_text(result.stdout)
    if result.returncode == SKIP_STATUS:
        raise Skipped(result.stdout.strip())
    if result.returncode != 0:
        raise Failed(result.stdout)


# The longest come first, so that none is left to run alone at the end.
KINDS = {
    "python": ("test/*_test.py", run_python),
    "tap": ("test/t/*.pl", run_tap),
    "isolation": ("test/isolation/*.spec", run_isolation),
    "regress": ("sql/*.sql", run_regress),
}


def find_tests() -> list[Test]:
    return [
        Test(kind, path, action)
        for kind, (pattern, action) in KINDS.items()
        for path in sorted(ROOT.glob(pattern))
        if not path.name.startswith("colocate--")
    ]
