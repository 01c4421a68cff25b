"""A head and nodes that join it over a link, which is then cut. Prints the processes that outlived each node.

`test_network.py` runs this in namespaces that have no route out. Its own is the head's machine.
"""

import json
import os
import signal
import socket
import subprocess
import sys

import psutil

from tests.models import wait_until

HEAD, OTHER = "10.9.0.1", "10.9.0.2"
ADDRESS = f"{HEAD}:6379"
NODE = [sys.executable, "-m", "distrcpi.executors.ray_node"]
DRIVER = """
from distrcpi.executors import open_executor
with open_executor(1, "auto") as pool:
    assert next(pool.map(abs, (), [-1])).value == 1
"""


def other_machine():
    """The process that keeps it in being, and the words that run a command there."""
    assert [name for _, name in socket.if_nameindex() if psutil.net_if_stats()[name].isup] == [], "not isolated"
    holder = subprocess.Popen(
        ["unshare", "--net", "sh", "-c", "echo; exec sleep 999"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    holder.stdout.readline()
    there = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
    subprocess.run(f"ip link add head type veth peer name other netns {holder.pid}".split(), check=True)
    for prefix, link, ip in (([], "head", HEAD), (there, "other", OTHER)):
        setup = f"ip link set lo up && ip address add {ip}/24 dev {link} && ip link set {link} up"
        subprocess.run([*prefix, "sh", "-c", setup], check=True)
    return holder, there


def start_node(prefix, *options):
    node = subprocess.Popen([*prefix, *NODE, *options], stdout=subprocess.PIPE, text=True)
    assert node.stdout.readline().strip() == ADDRESS
    return node


def running(processes):
    alive = [process.info for process in psutil.process_iter(["status", "cmdline"]) if process in processes]
    return [" ".join(info["cmdline"])[:200] for info in alive if info["status"] != psutil.STATUS_ZOMBIE]


def main():
    holder, there = other_machine()
    head = start_node([], "--head", HEAD, "--port", "6379", "--cpus", "0")
    nodes = {end: start_node(there, "--join", ADDRESS, "--cpus", "1") for end in ("stopped", "killed", "cut off")}
    subprocess.run([*there, sys.executable, "-c", DRIVER], env=os.environ | {"RAY_ADDRESS": ADDRESS}, check=True)
    nodes["head"] = head
    families = {end: psutil.Process(node.pid).children(recursive=True) for end, node in nodes.items()}

    subprocess.run(["ip", "link", "set", "head", "down"], check=True)
    nodes["stopped"].send_signal(signal.SIGTERM)
    nodes["killed"].kill()
    head.send_signal(signal.SIGTERM)
    found = {}
    for end, node in nodes.items():
        status = node.wait()
        wait_until(lambda end=end: not running(families[end][:1]))  # the half of a killed node that cleans up
        found[end] = {"status": status, "had": len(families[end]), "left": running(families[end])}
    holder.kill()
    print(json.dumps(found))


if __name__ == "__main__":
    main()
