"""Runs a test again, in namespaces of its own."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness.installation import ROOT, Installation
from harness.suites import keep_logs

# All that the test starts or sets up is in these namespaces, and ends with them, however the test
# ends. The shell is their first process, and reaps the children of killed servers.
UNSHARE = ["unshare", "--net", "--ipc", "--pid", "--mount-proc", "--fork", "--kill-child"]
REAPER = ["sh", "-c", '"$@"; exit $?', "sh"]


def reason_to_skip(installation: Installation) -> str | None:
    if os.geteuid() != 0:
        return "only root can make network namespaces"
    for program in ("ip", "nft", "nsenter", "unshare"):
        if not shutil.which(program):
            return f"{program} is not installed"
    trial = subprocess.run([*UNSHARE, "nft", "add table ip t"], capture_output=True, text=True)
    if trial.returncode != 0:
        return f"cannot use nftables in a new namespace: {trial.stderr.strip()}"
    return installation.etcd_obstacle()


def run_inside(installation: Installation, folder: Path, name: str) -> int:
    """Repeat this command with --inside=folder, and keep the servers' logs under that name."""
    options = [f"--inside={folder}", f"--pg-config={installation.pg_config}"]
    try:
        return subprocess.call([*UNSHARE, *REAPER, sys.executable, "-u", *sys.argv, *options])
    finally:
        results = ROOT / "build" / f"results-{installation.major}" / "python"
        results.mkdir(parents=True, exist_ok=True)
        keep_logs(sorted(folder.glob("*/server.log")), results / name)
