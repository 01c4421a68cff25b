"""Tasks for the tests of the pools, in a module that workers can import."""

import logging
import os
import time


def meet(folder, count, task):
    """The worker's process id, once `count` workers are here at the same time."""
    (folder / str(os.getpid())).touch()
    while len(list(folder.iterdir())) < count:
        time.sleep(0.02)
    return os.getpid()


def crash(log, times):
    """End the worker the first `times` times, and then return that number."""
    with log.open("a") as file:
        file.write("x")
    if len(log.read_text()) <= times:
        os._exit(9)
    return times


def warn(text):
    logging.getLogger("distrcpi").warning("%s", text)


def wait_for(file):
    while not file.exists():
        time.sleep(0.02)
