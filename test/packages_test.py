#!/usr/bin/env python3
"""Install from the Debian package, the source archive and a git URL, and run the tutorial on each.

Each goes into a private copy of PostgreSQL.  Only the package is compiled, without optimization,
and the others take its objects, unless --full is given.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from harness.cluster import SETTINGS, isolate_process, scratch_folder
from harness.installation import ROOT, Installation
from harness.suites import SKIP_STATUS

VERSION = re.findall(r"default_version = '(.*)'", (ROOT / "colocate.control").read_text())[0]
NAME = f"colocate-{VERSION}"


def check(condition: object, claim: str) -> None:
    if not condition:
        sys.exit(f"not true: {claim}")
    print(f"ok: {claim}", flush=True)


def attempt(*command: str | Path, cwd: Path = Path("/")) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def run(*command: str | Path, cwd: Path = Path("/")) -> str:
    result = attempt(*command, cwd=cwd)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stdout[-3000:]}")
    return result.stdout


def files_in(folder: Path) -> set[Path]:
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def check_metadata() -> None:
    meta = json.loads((ROOT / "META.json").read_text())
    extension = meta["provides"]["colocate"]
    check(meta["version"] == extension["version"] == VERSION, "META.json has our version")
    check(all((ROOT / extension[key]).exists() for key in ("file", "docfile")), "its files exist")


class Trial:
    def __init__(self, postgresql: Installation, scratch: Path) -> None:
        self.postgresql = postgresql
        self.scratch = scratch
        self.archive = ROOT / "build" / f"{NAME}.tar.gz"
        self.compiled: Path | None = None

    def make(self, source: Path, *arguments: str) -> str:
        return run("make", "-s", f"PG_CONFIG={self.postgresql.pg_config}", *arguments, cwd=source)

    def make_archive(self) -> None:
        self.archive = Path(shutil.copy(self.make(ROOT, "dist").splitlines()[-1], self.scratch))
        if (ROOT / ".git").exists():
            tracked = run("git", "-c", "safe.directory=*", "ls-files", cwd=ROOT).splitlines()
            with tarfile.open(self.archive) as archive:
                names = set(archive.getnames())
            lacking = [name for name in tracked if f"{NAME}/{name}" not in names]
            check(not lacking, f"the archive lacks no tracked file {lacking}")

    def unpack(self, name: str) -> Path:
        (self.scratch / name).mkdir()
        run("tar", "-xzf", self.archive, "-C", self.scratch / name)
        return self.scratch / name / NAME

    def private_copy(self, name: str) -> tuple[Path, Installation]:
        prefix = self.scratch / f"{name}-installed"
        stage = ROOT / "src/tools/stage"
        copy = run(sys.executable, stage, "--pg-config", self.postgresql.pg_config, prefix)
        return prefix, Installation.find(copy.strip())

    def run_tutorial(self, name: str, installed: Installation) -> None:
        check(not installed.has_fault_points(), f"{name}: the library has no fault points")
        script = self.scratch / "tutorial.sql"
        page = (ROOT / "docs/tutorial.md").read_text()
        script.write_text("".join(re.findall(r"^```sql\n(.*?)^```", page, re.M | re.S)))

        # Through a link, as from /usr/bin, it must find its own PostgreSQL.
        tool = self.scratch / f"{name}-colocate-cluster"
        tool.symlink_to(installed.bindir / "colocate-cluster")
        folder = f"--dir={self.scratch / name}-cluster"
        psql: list[str | Path] = [tool, "psql", folder, "-XAtq", "-v", "ON_ERROR_STOP=1"]
        run(tool, "start", folder, *(f"--set={key}={value}" for key, value in SETTINGS.items()))
        output = run(*psql, "-f", installed.sharedir / "colocate/musicstore.sql", "-f", script)
        check("node3|up" in output and "(Exchange)" in output, f"{name}: the tutorial runs")
        check(run(*psql, "-c", "SELECT colocate.verify()") == "", f"{name}: the cluster is sound")
        run(tool, "destroy", folder)

    def try_package(self) -> Path:
        """Returns the folder in which it was compiled."""
        source = self.unpack("deb")
        package = self.make(source, "deb").splitlines()[-1]
        major = self.postgresql.major
        depends = run("dpkg-deb", "--field", package, "Depends")
        for wanted in (f"postgresql-{major}", "python3", "libpq5", "libcurl", "libmicrohttpd"):
            check(wanted in depends, f"the package depends on {wanted}")

        run("dpkg-deb", "--raw-extract", package, self.scratch / "contents")
        paths = [str(path) for path in files_in(self.scratch / "contents")]
        check(
            all(re.match(f"DEBIAN/|.*postgresql[/-]{major}[/-]", path) for path in paths),
            "no file would clash with the package for another PostgreSQL",
        )
        postinst = (self.scratch / "contents/DEBIAN/postinst").read_text()
        check("--install /usr/bin/colocate-cluster" in postinst, "it puts the tool on PATH")

        prefix, installed = self.private_copy("deb")
        run("dpkg-deb", "--extract", package, prefix)
        self.run_tutorial("deb", installed)
        return source / f"build/deb-{major}" / NAME

    def try_source(self, name: str, source: Path) -> None:
        if self.compiled:
            for path in self.compiled.glob("src/**/*.o"):
                shutil.copyfile(path, source / path.relative_to(self.compiled))
        prefix, installed = self.private_copy(name)
        before = files_in(prefix)
        self.make(source, "install", f"DESTDIR={prefix}")
        self.run_tutorial(name, installed)
        self.make(source, "uninstall", f"DESTDIR={prefix}")
        check(files_in(prefix) == before, f"{name}: uninstalling leaves nothing")

    def try_clone(self) -> None:
        """The repository is made anew, so that changes which are not committed count too."""
        origin, clone = self.unpack("origin"), self.scratch / "clone"
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Start"]):
            run("git", *arguments, cwd=origin)
        run("git", "clone", origin.as_uri(), clone)
        self.try_source("git", clone)
        check(run("git", "status", "--short", cwd=clone) == "", "the clone stays clean")

    def try_without_headers(self) -> None:
        source = self.unpack("bare")
        for setting in ("PG_CONFIG=/nonexistent", "includedir_server=/nonexistent"):
            chosen = f"PG_CONFIG={self.postgresql.pg_config}"
            result = attempt("make", "install", chosen, f"DESTDIR={source}", setting, cwd=source)
            check(
                result.returncode != 0 and "require-packages build" in result.stdout,
                f"with {setting}, make names the way out",
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="compile each of them, as users do")
    full = parser.parse_args().full
    # The test runner's copy of PostgreSQL has no headers, but its links lead to the original.
    bindir = Installation.find(os.environ.get("PG_CONFIG", "pg_config")).bindir
    postgresql = Installation.find(str((bindir / "psql").resolve().with_name("pg_config")))
    isolate_process()
    os.environ.pop("COPT", None)
    os.environ["DEB_BUILD_OPTIONS"] = "" if full else "noopt"

    check_metadata()
    is_packaged = postgresql.bindir == Path(f"/usr/lib/postgresql/{postgresql.major}/bin")
    if not shutil.which("git") or not (full or (is_packaged and shutil.which("dh"))):
        print('needs git, a packaged PostgreSQL and "src/tools/require-packages deb"')
        return SKIP_STATUS

    with scratch_folder() as scratch:
        trial = Trial(postgresql, scratch)
        trial.make_archive()
        trial.try_without_headers()
        if is_packaged:
            compiled = trial.try_package()
            trial.compiled = None if full else compiled
        trial.try_source("archive", trial.unpack("archive"))
        trial.try_clone()
    return 0


if __name__ == "__main__":
    sys.exit(main())
