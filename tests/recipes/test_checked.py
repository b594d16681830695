"""`amla policy check` finds nothing in a recipe, held against the tools that it is written for."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from amla_runner.cli import main
from tests.recipes.harness import RECIPES, server, write_setup
from tests.recipes.test_git import pusher
from tests.recipes.test_typed_tools import Shop, fetcher, mailer, notes

CHECK = ["policy", "check", "policy.toml"]
SERVERS = {"repository.toml": ["files", "."], "git.toml": ["git"], "sql.toml": ["db", "--db-path", "shop.db"]}
TOOLS = {
    "deleting.toml": notes(None),
    "push.toml": pusher(None),
    "mail.toml": mailer([]),
    "payments.toml": Shop().tools,
    "web.toml": fetcher([]),
}


def test_every_recipe_is_checked():
    assert sorted(RECIPES) == sorted(SERVERS | TOOLS)


@pytest.mark.full
@pytest.mark.parametrize("title", SERVERS)
def test_against_its_server(title, tmp_path):
    write_setup(tmp_path, RECIPES[title], server(*SERVERS[title]))
    command = [sys.executable, "-m", "amla_runner.cli", *CHECK, "--servers", "servers.json", "--connect-timeout", "200"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("title", TOOLS)
def test_against_its_typed_tools(title, tmp_path, monkeypatch):
    write_setup(tmp_path, RECIPES[title], {})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "recipe", SimpleNamespace(TOOLS=TOOLS[title]))
    assert main([*CHECK, "--tools", "recipe:TOOLS"]) == 0
