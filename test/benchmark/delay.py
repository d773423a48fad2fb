"""A cluster whose nodes are far from each other, and near to its clients.

Each node has a network namespace, and each pair of them a wire through VDE's wirefilter. This
process must be in namespaces of its own, with which the servers and the wires end.
"""

from __future__ import annotations

import itertools
import subprocess
from pathlib import Path

from faults.network import Host, Network, configure
from faults.servers import Node, wait_until
from harness.cluster import SETTINGS
from harness.installation import Installation


def is_attached(tap: str) -> bool:
    return "NO-CARRIER" not in subprocess.check_output(["ip", "link", "show", tap], text=True)


def lay_wire(one: Host, other: Host, milliseconds: int, folder: Path) -> None:
    taps = [f"{one.name}-{other.name}", f"{other.name}-{one.name}"]
    hub = folder / taps[0]
    for tap in taps:
        configure("ip", f"tuntap add {tap} mode tap\nlink set {tap} up")
    subprocess.run(["vde_switch", "--daemon", "--hub", "--tap", taps[0], "--sock", hub], check=True)

    # It ends when its input does.
    wire = f"sleep infinity | wirefilter -v {hub}:tap://{taps[1]} -d {milliseconds} >/dev/null 2>&1"
    subprocess.run(["setsid", "-f", "sh", "-c", wire], check=True)
    wait_until(lambda: None if all(map(is_attached, taps)) else "it is not attached", "a wire")

    for tap, host, peer in zip(taps, (one, other), (other, one)):
        configure("ip", f"link set {tap} netns {host.namespace}")
        route = f"route add {peer.address} dev {tap} src {host.address}"
        configure("ip", f"link set {tap} up\n{route}", host.enter)


def start(
    installation: Installation, folder: Path, count: int, milliseconds: int, settings: list[str]
) -> str:
    """Returns the URI of the first node."""
    network = Network()
    configure("ip", "link set lo up")
    hosts = [network.add_host(f"node{number + 1}", 5432) for number in range(count)]
    for one, other in itertools.combinations(hosts, 2):
        lay_wire(one, other, milliseconds, folder)

    values = {
        **SETTINGS,
        **dict(setting.split("=") for setting in settings),
        "shared_preload_libraries": "colocate",
        "max_prepared_transactions": "100",
        "max_locks_per_transaction": "256",
        "unix_socket_directories": "",
        # A killed server would leave the default kind behind in /dev/shm.
        "dynamic_shared_memory_type": "mmap",
    }
    nodes = [Node(host, folder, installation, values) for host in hosts]
    for node in nodes:
        node.initialize()
        node.start()
    wait_until(lambda: "".join(row for node in nodes for row in node.values("SELECT")), "the nodes")

    first, *others = nodes
    first.values("CREATE EXTENSION colocate")
    first.values(f"SELECT colocate.init_cluster('far', '{first.name}', '{first.conninfo}')")
    for node in others:
        first.values(f"SELECT colocate.add_node('{node.name}', '{node.conninfo}')")
    return f"postgresql://postgres:@{first.host.address}:{first.host.port}/postgres"
