"""Hosts that are network namespaces, joined by a router that can drop their packets.

The router is the namespace of this process, which must be a private one. Rules apply to what it
forwards, so the test's own clients reach every host at all times.
"""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

CLONE_NEWNET = 0x40000000
OWN_NAMESPACE = "/proc/thread-self/ns/net"


def configure(program: str, script: str, prefix: list[str] | None = None) -> None:
    command = {"ip": ["ip", "-batch", "-"], "nft": ["nft", "-f", "-"]}[program]
    subprocess.run([*(prefix or []), *command], input=script, text=True, check=True)


def new_namespace() -> int:
    """A descriptor of a new network namespace. It has no name, and ends with this process."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open(OWN_NAMESPACE) as own:
        if libc.unshare(CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), "cannot make a network namespace")
        descriptor = os.open(OWN_NAMESPACE, os.O_RDONLY)
        if libc.setns(own.fileno(), CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), "cannot leave a network namespace")
    return descriptor


class Host:
    def __init__(self, name: str, number: int, port: int) -> None:
        self.name = name
        self.address = f"10.0.{number}.2"
        self.port = port
        self.namespace = f"/proc/{os.getpid()}/fd/{new_namespace()}"
        self.enter = ["nsenter", f"--net={self.namespace}"]
        router = f"10.0.{number}.1"
        configure(
            "ip",
            f"""link add {name} type veth peer name eth0 netns {self.namespace}
                address add {router}/24 dev {name}
                link set {name} up""",
        )
        configure(
            "ip",
            f"""link set lo up
                address add {self.address}/24 dev eth0
                link set eth0 up
                route add default via {router}""",
            self.enter,
        )

    def processes(self) -> set[int]:
        namespace = os.stat(self.namespace).st_ino
        found = set()
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (entry / "ns/net").stat().st_ino == namespace:
                    found.add(int(entry.name))
        return found

    def signal_all(self, number: signal.Signals) -> None:
        """Signal all processes, with those that are forked meanwhile."""
        done: set[int] = set()
        while pending := self.processes() - done:
            for pid in sorted(pending):
                with suppress(ProcessLookupError):
                    os.kill(pid, number)
            done |= pending


def packets(source: Host, target: Host) -> list[str]:
    """Matches all that one host sends to another."""
    return [f"ip saddr {source.address} ip daddr {target.address}"]


def calls(client: Host, server: Host) -> list[str]:
    """Matches the connections that one host opens to another, and not those opened to it."""
    return [
        f"ip saddr {client.address} ip daddr {server.address} tcp dport {server.port}",
        f"ip saddr {server.address} ip daddr {client.address} tcp sport {server.port}",
    ]


class Network:
    def __init__(self) -> None:
        links = subprocess.check_output(["ip", "-oneline", "link", "show", "up"], text=True)
        if links:
            raise RuntimeError("the test's network needs a new network namespace")
        self.size = 0
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        configure(
            "nft",
            """add table ip faults
               add chain ip faults cuts { type filter hook forward priority 0; }""",
        )

    def add_host(self, name: str, port: int) -> Host:
        self.size += 1
        return Host(name, self.size, port)

    def drop(self, matches: list[str]) -> None:
        configure("nft", "".join(f"add rule ip faults cuts {each} drop\n" for each in matches))

    def heal(self) -> None:
        configure("nft", "flush chain ip faults cuts")
