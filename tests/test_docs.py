"""Run the examples in the docs, in order. A block that starts with a file name is saved under it."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parent.parent / "docs"


@pytest.mark.parametrize(
    "page", ["tutorial", "simulators", "recipes", "training", "scores", "allocators", "exact", "sweeps"]
)
def test_examples_run(page, tmp_path):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (DOCS / f"{page}.md").read_text("utf-8"), re.DOTALL)
    assert blocks
    for language, text in blocks:
        if name := re.match(r"# (\w+\.\w+)\n", text):
            (tmp_path / name[1]).write_text(text)
            continue
        commands = (
            [["-c", text]] if language == "python" else [["-m", *shlex.split(line)] for line in text.splitlines()]
        )
        for command in commands:
            done = subprocess.run([sys.executable, *command], cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, f"{command}\n{done.stderr}"
            assert "plain Python" not in done.stderr
