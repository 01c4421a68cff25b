import os
import subprocess
import sys

import pytest

from distrcpi.processes.cpus import usable_cpus

IN_A_CONTAINER = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
MOUNT = "mount -t tmpfs none /sys/fs/cgroup"


@pytest.mark.parametrize(("quota", "cpus"), [("50000 100000", 1), ("max 100000", len(os.sched_getaffinity(0)))])
def test_a_containers_quota_counts(quota, cpus):
    if subprocess.run([*IN_A_CONTAINER, MOUNT], capture_output=True).returncode:
        pytest.skip("needs mount namespaces")
    ask = f"{sys.executable} -c 'from distrcpi.processes.cpus import usable_cpus; print(usable_cpus())'"
    answer = subprocess.check_output([*IN_A_CONTAINER, f"{MOUNT} && echo {quota} > /sys/fs/cgroup/cpu.max && {ask}"])
    assert int(answer) == cpus


def test_a_change_of_affinity_counts():
    allowed = os.sched_getaffinity(0)
    before = usable_cpus()
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert usable_cpus() == 1
    finally:
        os.sched_setaffinity(0, allowed)
    assert usable_cpus() == before
