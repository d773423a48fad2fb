"""A PostgreSQL installation, and private copies of it that take a build under test."""

from __future__ import annotations

import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# These find the installation's other folders from their own real path, so links will not do.
SELF_LOCATING = ("postgres", "initdb", "pg_ctl", "pg_config")


def prefix_paths(program: Path, paths: list[Path], prefix: Path) -> None:
    """Move a conda-built program as conda does: its fixed paths are padded to be rewritten."""
    code = program.read_bytes()
    room = b"\0" * len(bytes(prefix))
    for path in paths:
        code = code.replace(bytes(path) + room + b"\0", bytes(prefix) + bytes(path) + b"\0")
    program.write_bytes(code)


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
        """Mirror the installation under folder, and install the build there instead."""

        def mirrored(path: Path) -> Path:
            return folder / path.relative_to("/")

        sources = [self.bindir, self.pkglibdir, self.sharedir, self.sharedir / "extension"]
        if self.pkglibdir.parent == self.libdir:
            sources.append(self.libdir)
        for source in sources:
            mirrored(source).mkdir(parents=True, exist_ok=True)
        for entry in (entry for source in sources for entry in source.iterdir()):
            if entry.name.startswith("colocate") or mirrored(entry).exists():
                continue
            if entry.name in SELF_LOCATING:
                shutil.copy(entry, mirrored(entry))
            else:
                mirrored(entry).symlink_to(entry)

        make = ["make", "-s", "-C", str(build), "-f", str(ROOT / "Makefile"), "install"]
        subprocess.run([*make, f"PG_CONFIG={self.pg_config}", f"DESTDIR={folder}"], check=True)

        pg_config = str(mirrored(self.bindir) / "pg_config")
        if Installation.find(pg_config).sharedir == self.sharedir:
            for name in SELF_LOCATING:
                prefix_paths(mirrored(self.bindir) / name, [self.sharedir, self.pkglibdir], folder)
        copy = Installation.find(pg_config)
        if (copy.sharedir, copy.pkglibdir) != (mirrored(self.sharedir), mirrored(self.pkglibdir)):
            sys.exit('this PostgreSQL cannot be copied; use "make install installcheck"')
        return replace(copy, libdir=self.libdir, pg_regress=self.pg_regress)

    def has_fault_points(self) -> bool:
        """Whether the installed library was built with COLOCATE_FAULT_POINTS."""
        return b"colocate.fault_point" in (self.pkglibdir / "colocate.so").read_bytes()
