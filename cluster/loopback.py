"""A Ray cluster of several nodes on this machine, listening on loopback only. Ctrl-C or SIGTERM ends it."""

import argparse
import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from distrcpi.executors.ray_launch import short_temporary_folder


class Cluster:
    """Each node is a process of `distrcpi.executors.ray_node`. The first is the head, which has no CPUs."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.token_file = folder, folder / "token"
        self.token_file.touch(mode=0o600)
        self.token_file.write_text(secrets.token_hex(32))
        self.address = ""
        self.nodes: list[subprocess.Popen] = []

    def environment(self) -> dict[str, str]:
        """For a process that is to use the cluster."""
        inherited = {name: value for name, value in os.environ.items() if name != "RAY_AUTH_TOKEN"}
        return inherited | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(self.token_file)}

    def add_node(self, cpus: int) -> subprocess.Popen:
        """Returns once the node is up."""
        role = ["--join", self.address] if self.nodes else ["--head", "127.0.0.1"]
        line = [sys.executable, "-m", "distrcpi.executors.ray_node", *role, "--cpus", str(cpus)]
        inside = {"TMPDIR": str(self.folder)}  # so that even a killed node's files are removed
        node = subprocess.Popen(line, env=self.environment() | inside, stdout=subprocess.PIPE, text=True)
        self.nodes.append(node)
        if not (address := node.stdout.readline().strip()):
            raise RuntimeError(f"A node failed to start, with status {node.wait()}.")
        self.address = address
        return node

    def stop(self) -> None:
        for group in (self.nodes[1:], self.nodes[:1]):  # workers first: they say goodbye to the head
            for node in group:
                node.terminate()
            for node in group:
                node.wait()
                node.stdout.close()


@contextmanager
def running(nodes: int, cpus: int = 1) -> Iterator[Cluster]:
    """A head and `nodes` worker nodes, which end with the block."""
    with short_temporary_folder() as folder:
        cluster = Cluster(Path(folder))
        try:
            for count in [0] + [cpus] * nodes:
                cluster.add_node(count)
            yield cluster
        finally:
            cluster.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=2, help="worker nodes (default: 2)")
    parser.add_argument("--cpus", type=int, default=1, help="CPUs of each (default: 1)")
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), running(given.nodes, given.cpus) as cluster:
        print(
            "The cluster is up until Ctrl-C. In another shell:\n"
            f"  unset RAY_AUTH_TOKEN; export RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH={cluster.token_file}\n"
            f"  distrcpi train mountain-car --ray {cluster.address}",
            flush=True,
        )
        sys.exit(cluster.nodes[0].wait())


if __name__ == "__main__":
    main()
