import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

settings.register_profile("quick", deadline=None, derandomize=True, database=None, max_examples=25)
settings.load_profile("quick")


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Run the command line in this process, in an empty folder. Returns (exit status, stdout, stderr)."""
    from distrcpi.cli import run as run_command

    monkeypatch.chdir(tmp_path)

    def run(*args):
        monkeypatch.setattr("sys.argv", ["distrcpi", *map(str, args)])
        with pytest.raises(SystemExit) as stop:
            run_command()
        return stop.value.code, *capsys.readouterr()

    return run
