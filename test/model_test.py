#!/usr/bin/env python3
"""Check the protocols' models in test/model/ with Spin; docs/testing.md describes them.

Each scenario is searched exhaustively, and must keep every invariant.  Then each safeguard is
taken out in turn, and Spin must find the violation that it prevents.
"""

from __future__ import annotations

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from harness.installation import ROOT
from harness.suites import SKIP_STATUS
from model.scenarios import FULL, MUTANTS, QUICK, Scenario

MODELS = ROOT / "test" / "model"
MEMORY_MB = 6000


@dataclass(frozen=True)
class Result:
    states: int
    violated: str | None
    complete: bool
    output: str


def source(name: str) -> str:
    """A model's text, with what it includes."""
    text = (MODELS / name).read_text()
    return "".join(map(source, re.findall(r'^#include "(.*)"', text, re.M))) + text


def declared(kind: str, model: str) -> list[str]:
    return re.findall(rf"^{kind}\((\w+)\)", source(f"{model}.pml"), re.M)


class Verifier:
    """A model, compiled once.  It takes its settings and safeguards from the environment."""

    def __init__(self, model: str, folder: Path, optimization: str) -> None:
        self.folder = folder
        self.defaults = dict.fromkeys(declared("SETTING", model), 0)
        self.invariants = declared("INVARIANT", model)
        self.defaults |= dict.fromkeys(declared("SAFEGUARD", model) + self.invariants, 1)
        shutil.copytree(MODELS, folder)
        (folder / "settings.c").write_text(
            "#include <stdlib.h>\n"
            + "".join(f"extern unsigned char {name};\n" for name in self.defaults)
            + "void read_settings(void) {\n"
            + "".join(f'{name} = atoi(getenv("{name}"));\n' for name in self.defaults)
            + "}\n"
        )
        # Spin would drop the variables that are only written, and the steps are all dependent.
        self.run(["spin", "-o2", "-a", f"{model}.pml"])
        options = ["-w", "-DSAFETY", "-DNOREDUCE", "-DNOFAIR", f"-DMEMLIM={MEMORY_MB}"]
        self.run(["gcc", optimization, *options, "-o", "pan", "pan.c", "settings.c"])

    def run(self, command: list[str], settings: dict[str, int] | None = None) -> str:
        env = None if settings is None else {name: str(value) for name, value in settings.items()}
        result = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)
        if result.returncode != 0 and settings is None:
            sys.exit(f"{' '.join(command)} failed:\n{result.stdout}{result.stderr}")
        return result.stdout

    def search(self, settings: dict[str, int], hash_bits: int) -> Result:
        assert settings.keys() <= self.defaults.keys(), settings
        command = ["./pan", "-n", "-E", "-m1000000", f"-w{hash_bits}"]
        output = self.run(command, self.defaults | settings)
        states = re.search(r"(\S+) states, stored", output)
        violated = re.search(r"assertion violated (.*) \(at depth", output)
        cut_short = re.search("Search not completed|depth too small|out of memory", output)
        return Result(
            int(float(states[1])) if states else 0,
            violated[1].strip(" !()") if violated else None,
            "errors: 0" in output and not cut_short,
            output,
        )

    def trail(self, settings: dict[str, int]) -> str:
        """The steps that led to the last violation."""
        output = self.run(["./pan", "-S"], self.defaults | settings)
        steps = re.findall(r"(?:node\d|xact\d|etcd|time) .*", output)
        return "".join(f"    {step}\n" for step in steps)


def unknown_functions() -> list[str]:
    code = "".join(path.read_text() for path in (ROOT / "src").rglob("*.c"))
    defined = set(re.findall(r"^(\w+)\(", code, re.M))
    return [
        f"{path.name} names {name}(), which is not in src/"
        for path in sorted(MODELS.glob("*.pml"))
        for name in sorted(set(re.findall(r"(\w+)\(\)", comments(path.read_text()))) - defined)
    ]


def comments(text: str) -> str:
    return "".join(re.findall(r'/\*.*?\*/|"[^"\n]*"', text, re.S))


def untried_safeguards() -> list[str]:
    models = {scenario.model for scenario in QUICK}
    safeguards = {(model, name) for model in models for name in declared("SAFEGUARD", model)}
    tried = {(mutant.model, name) for mutant in MUTANTS for name in mutant.without}
    return [f"no mutant of {model} takes out {name}" for model, name in sorted(safeguards - tried)]


def check(verifier: Verifier, scenario: Scenario, full: bool, trails: bool) -> bool:
    settings = scenario.settings | dict.fromkeys(scenario.without, 0)
    if scenario.violates:
        settings |= {name: int(name == scenario.violates) for name in verifier.invariants}
    start = time.monotonic()
    result = verifier.search(settings, 24 if full else 20)
    passed = result.violated == scenario.violates and (result.complete or bool(result.violated))
    verdict = f"violates {result.violated}" if result.violated else "holds"
    if not result.violated and not result.complete:
        verdict = f"incomplete\n{result.output}"
    print(
        f"{'ok' if passed else 'FAILED':7}{scenario.name:52}{result.states:11,} states"
        f"{time.monotonic() - start:7.1f} s  {verdict}",
        flush=True,
    )
    if result.violated and (trails or not passed):
        print(verifier.trail(settings), end="", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="search the large scenarios too")
    parser.add_argument("--trails", action="store_true", help="print how each mutant fails")
    parser.add_argument("names", nargs="*", help="scenarios, or wildcards (default: all)")
    arguments = parser.parse_args()
    if not shutil.which("spin") or not shutil.which("gcc"):
        print("needs spin and gcc")
        return SKIP_STATUS
    scenarios = [
        scenario
        for scenario in QUICK + MUTANTS + (FULL if arguments.full else [])
        if any(fnmatch(scenario.name, pattern) for pattern in arguments.names or ["*"])
    ]
    if not scenarios:
        parser.error("no scenario has such a name")

    problems = unknown_functions() + untried_safeguards()
    for problem in problems:
        print(f"FAILED {problem}")
    failures = len(problems)
    with tempfile.TemporaryDirectory(prefix="colocate-model-") as folder:
        verifiers = {
            model: Verifier(model, Path(folder) / model, "-O2" if arguments.full else "-O1")
            for model in {scenario.model for scenario in scenarios}
        }
        for scenario in scenarios:
            verifier = verifiers[scenario.model]
            failures += not check(verifier, scenario, scenario in FULL, arguments.trails)
    print(f"{len(scenarios)} searches, {failures} failures")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
