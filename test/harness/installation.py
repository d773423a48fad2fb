"""A PostgreSQL installation to test in."""

from __future__ import annotations

import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Installation:
    pg_config: str
    bindir: Path
    libdir: Path
    pkglibdir: Path
    sharedir: Path
    pg_regress: Path
    major: int

    @classmethod
    def find(cls, pg_config: str) -> Installation:
        options = ["--bindir", "--libdir", "--pkglibdir", "--sharedir", "--pgxs", "--version"]
        *paths, version = subprocess.check_output([pg_config, *options], text=True).splitlines()
        bindir, libdir, pkglibdir, sharedir, pgxs = map(Path, paths)
        pg_regress = pgxs.parents[1] / "test/regress/pg_regress"
        major = int(version.split()[1][:2])
        return cls(pg_config, bindir, libdir, pkglibdir, sharedir, pg_regress, major)

    def private_copy(self, folder: Path, build: Path) -> Installation:
        """A copy in folder that has the given build of the extension."""
        stage = [sys.executable, str(ROOT / "src/tools/stage"), "--pg-config", self.pg_config]
        pg_config = subprocess.check_output([*stage, str(build), str(folder)], text=True).strip()
        return replace(Installation.find(pg_config), libdir=self.libdir, pg_regress=self.pg_regress)

    def has_fault_points(self) -> bool:
        """Whether the installed library was built with COLOCATE_FAULT_POINTS."""
        return b"colocate.fault_point" in (self.pkglibdir / "colocate.so").read_bytes()

    def has_icu(self) -> bool:
        return b"ucol_open" in (self.bindir / "postgres").read_bytes()

    def has_extension(self, name: str) -> bool:
        return (self.sharedir / "extension" / f"{name}.control").exists()

    def http_obstacle(self) -> str | None:
        """Why the management API cannot be tested, if so."""
        if b"MHD_start_daemon" not in (self.pkglibdir / "colocate.so").read_bytes():
            return "built without libmicrohttpd"
        return None

    def etcd_obstacle(self) -> str | None:
        """Why automatic failover cannot be tested, if so."""
        if not shutil.which("etcd"):
            return 'etcd is not installed; "src/tools/require-packages failover" installs it'
        if b"curl_multi_perform" not in (self.pkglibdir / "colocate.so").read_bytes():
            return "built without libcurl"
        return None
