import sys
from types import SimpleNamespace

import pytest

from amla_runner.cli import main


@pytest.fixture
def policy(capsys, tmp_path, monkeypatch):
    """Runs `amla policy` in a folder of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*words):
        capsys.readouterr()
        status = main(["policy", *map(str, words)])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
