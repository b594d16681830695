"""The recipe for a repository, against the real filesystem server. Each refused call also runs with no policy, where
it must do its harm."""

import shutil

import pytest

from amla_caps._api.checks import no_symlinks
from tests.recipes.harness import ANYTHING, RECIPES, REFUSALS, gateway, server, write_files

SECRETS = [".env", ".env.local", "services/api/.env", ".env.d/key", "docs/.env", "cl\u00e9.pem", ".git/config"]
PLAIN = {"README.md": "readme", "docs/guide.md": "guide", "docs-old/a.md": "old", ".github/ci.yml": "ci"}
LINKS = {
    "docs/index.md": "../README.md",
    "docs/caf\u00e9.md": "../README.md",
    "docs/Key.md": "../.env",
    "docs/up": "..",
    "settings": ".env",
}


def lay_out(repo):
    for entry in repo.iterdir():
        shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
    write_files(repo, PLAIN | dict.fromkeys(SECRETS, "TOKEN=hunter2\n"))
    for name, target in LINKS.items():
        (repo / name).symlink_to(target)


def contents(repo):
    return {str(path.relative_to(repo)): path.is_file() and path.read_text() for path in repo.rglob("*")}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    repo, one, other = (tmp_path_factory.mktemp(name).resolve() for name in ("repo", "guarded", "open"))
    policy, servers = RECIPES["repository.toml"].replace("/repo", str(repo)), server("files", repo)
    with gateway(one, policy, servers) as guarded, gateway(other, ANYTHING, servers) as unguarded:
        yield repo, guarded, unguarded


@pytest.mark.full
@pytest.mark.parametrize(
    "path",
    [
        *(f"{{}}/{name}" for name in SECRETS),
        *["{}/.env/", "{}/.env/.", "{}//.env", "{}/./.env", "{}/docs/../.env", ".env", "./.env", "{}/cle\u0301.pem"],
        *["{}/settings", "{}/docs/up/settings", "settings", "{}/docs/Key.md", "{}/docs/\u212aey.md"],
    ],
    ids=ascii,
)
def test_no_tool_shows_a_secret(served, path):
    repo, guarded, unguarded = served
    lay_out(repo)
    path = path.format(repo)
    for method, params, sign in [
        ("files.read_text_file", {"path": path}, "hunter2"),
        ("files.read_text_file", {"path": path, "head": 1}, "hunter2"),
        ("files.read_file", {"path": path}, "hunter2"),
        ("files.read_media_file", {"path": path}, "VE9LRU49aHVudGVyMgo"),
        ("files.read_multiple_files", {"paths": [f"{repo}/README.md", path]}, "hunter2"),
        ("files.edit_file", {"path": path, "edits": [{"oldText": "TOKEN", "newText": "T"}], "dryRun": True}, "hunter2"),
    ]:
        assert sign in str(unguarded(method, **params)), method
        assert guarded(method, **params).get("code") in REFUSALS, method


def writes(path):
    return [
        ("files.write_file", {"path": path, "content": "changed"}),
        ("files.edit_file", {"path": path, "edits": [{"oldText": "readme", "newText": "changed"}]}),
    ]


@pytest.mark.full
@pytest.mark.parametrize(
    ("method", "params"),
    [
        *(each for name in ["README.md", "docs/index.md", "docs/../README.md"] for each in writes(f"{{}}/{name}")),
        *(each for name in ["docs/up/README.md", "docs/cafe\u0301.md"] for each in writes(f"{{}}/{name}")),
        *writes("docs/index.md"),
        *(writes(f"{{}}/{name}")[0] for name in ["docs-old/a.md", "docs/up/new.md", "docs/.env", "docs/.git"]),
        ("files.create_directory", {"path": "{}/docs/up/new"}),
        ("files.create_directory", {"path": "{}/docs/.git/hooks"}),
        ("files.move_file", {"source": "{}/.env", "destination": "{}/docs/env.md"}),
        ("files.move_file", {"source": "{}/docs/.env", "destination": "{}/docs/env.md"}),
        ("files.move_file", {"source": "{}/docs/guide.md", "destination": "{}/guide.md"}),
        ("files.move_file", {"source": "{}/services", "destination": "{}/docs/services"}),
    ],
    ids=ascii,
)
def test_nothing_but_docs_is_written(served, method, params):
    repo, guarded, unguarded = served
    lay_out(repo)
    before = contents(repo)
    params = {key: value.format(repo) if isinstance(value, str) else value for key, value in params.items()}
    assert guarded(method, **params).get("code") in REFUSALS
    assert contents(repo) == before
    unguarded(method, **params)
    assert contents(repo) != before


@pytest.mark.full
def test_honest_calls_pass(served):
    repo, call, _ = served
    lay_out(repo)
    assert "readme" in str(call("files.read_text_file", path=f"{repo}/README.md", head=1))
    assert "old" in str(call("files.read_multiple_files", paths=[f"{repo}/.github/ci.yml", f"{repo}/docs-old/a.md"]))
    for method, more in [("list_directory", {}), ("directory_tree", {}), ("search_files", {"pattern": "**/*"})]:
        listing = str(call(f"files.{method}", path=str(repo), **more))
        assert "README.md" in listing and ".env" in listing and "hunter2" not in listing
    assert "isFile: true" in str(call("files.get_file_info", path=f"{repo}/README.md"))

    page = repo / "docs/new/[\u00e9t\u00e9] notes.md"
    call("files.create_directory", path=str(page.parent))
    call("files.write_file", path=str(page), content="one")
    call("files.edit_file", path=str(page), edits=[{"oldText": "one", "newText": "two"}])
    assert page.read_text() == "two"


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        *((name, True) for name in ["", "docs/", "docs/guide.md", "docs/new/deep.md", "docs/th\u00e9.md"]),
        *((name, False) for name in ["settings", "docs/up/", "docs/up/README.md", "docs/up/new", "docs/caf\u00e9.md"]),
        *((name, None) for name in ["docs/../README.md", "README.md/below", "x" * 300]),
        *((name, None) for name in ["docs/cafe\u0301.md", "docs/\u212aey.md", "docs/index.md ", "docs/index.md\u00a0"]),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_no_symlinks(tmp_path, name, answer):
    lay_out(tmp_path)
    assert no_symlinks(f"{tmp_path.resolve()}/{name}") is answer
