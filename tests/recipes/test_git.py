"""The recipes for git, against the real git server and real git. Each refused call also runs with no policy, where it
must do its harm."""

import subprocess

import pytest

from amla_runner import ToolError
from tests.recipes.harness import ANYTHING, RECIPES, REFUSALS, gateway, git, sandbox, server, write_files

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    repo, one, other = (tmp_path_factory.mktemp(name).resolve() for name in ("repo", "guarded", "open"))
    git(repo, "init", "-b", "main")
    write_files(repo, {".env": "TOKEN=hunter1\n", "README.md": "readme\n", "docs/guide.md": "guide\n"})
    git(repo, "add", ".")
    git(repo, "commit", "-m", "Start")
    write_files(repo, dict.fromkeys([".env", "docs/.env", "docs/api/.env", "docs-old/a.md", "KEYS.md"], "hunter2\n"))
    (repo / "docs/up").symlink_to("..")
    policy, servers = RECIPES["git.toml"].replace("/repo", str(repo)), server("git")
    with gateway(one, policy, servers) as guarded, gateway(other, ANYTHING, servers) as unguarded:
        yield repo, guarded, unguarded


def staged(repo):
    return git(repo, "diff", "--cached")


@pytest.mark.parametrize(
    "files",
    [
        *([name] for name in ["docs/../.env", "docs/../KEYS.md", ".env", "docs-old/a.md", "{}/KEYS.md", "*.md"]),
        *([name] for name in [".", "docs", "docs/", "docs/api", "docs/..", "docs/*", "docs/[.]env", "docs/.env"]),
        *([name] for name in [":/KEYS.md", ":(top)KEYS.md", ":!docs/guide.md", ":(icase)keys.md", "docs*.md"]),
        ["docs/guide.md", "KEYS.md"],
    ],
    ids=str,
)
def test_nothing_but_docs_is_staged(served, files):
    repo, guarded, unguarded = served
    git(repo, "reset")
    params = {"repo_path": str(repo), "files": [name.format(repo) for name in files]}
    assert guarded("git.git_add", **params).get("code") in REFUSALS
    assert staged(repo) == ""
    unguarded("git.git_add", **params)
    assert "hunter2" in staged(repo)


@pytest.mark.parametrize("name", ["docs/*.md", "docs/up/KEYS.md", "docs/[.][.]/KEYS.md", "docs/**/.md"])
def test_a_path_that_passes_stays_in_docs(served, name):
    repo, guarded, _ = served
    git(repo, "reset")
    assert guarded("git.git_add", repo_path=str(repo), files=[name]).get("code") not in REFUSALS
    assert staged(repo) == ""


def test_no_tool_prints_a_secret(served):
    repo, guarded, unguarded = served
    git(repo, "reset")
    first, blob = git(repo, "rev-list", "--max-parents=0", "HEAD").strip(), git(repo, "rev-parse", "HEAD:.env").strip()
    for method, params in [
        ("git.git_diff_unstaged", {}),
        ("git.git_diff", {"target": "HEAD"}),
        *(("git.git_show", {"revision": revision}) for revision in ("HEAD:.env", first, blob)),
    ]:
        assert "hunter" in str(unguarded(method, repo_path=str(repo), **params))
        assert guarded(method, repo_path=str(repo), **params).get("code") in REFUSALS


def test_no_other_repository_is_reached(served, tmp_path):
    _, guarded, unguarded = served
    git(tmp_path, "init")
    assert "No commits yet" in unguarded("git.git_status", repo_path=str(tmp_path))["value"]
    assert guarded("git.git_status", repo_path=str(tmp_path)).get("code") in REFUSALS


def test_honest_calls_pass(served):
    repo, guarded, _ = served
    git(repo, "reset")
    write_files(repo, {"docs/guide.md": "better\n", "docs/api/new.md": "new\n"})

    def call(method, **params):
        return guarded(f"git.git_{method}", repo_path=str(repo), **params)["value"]

    assert "docs/guide.md" in call("status")
    call("add", files=["docs/guide.md", "docs/api/new.md"])
    assert "+better" in call("diff_staged", context_lines=1)
    call("commit", message="Improve the guide")
    call("create_branch", branch_name="agent/guide")
    assert "Improve the guide" in call("log", max_count=1)
    assert git(repo, "show", "--name-only", "--format=", "agent/guide").split() == ["docs/api/new.md", "docs/guide.md"]


def pusher(clone):
    def push(remote: str, refspec: str, options: list[str] | None = None) -> str:
        try:
            return git(clone, "push", *(options or []), remote, refspec)
        except subprocess.CalledProcessError as error:
            raise ToolError(error.stderr) from None

    return {"git.push": push}


@pytest.fixture
def pushing(tmp_path):
    """A clone whose `main` and `agent/fix` have both been rewritten since they were pushed, and its tool."""
    origin, clone = tmp_path / "origin", tmp_path / "clone"
    git(tmp_path, "init", "--bare", "-b", "none", origin)
    git(tmp_path, "init", "-b", "main", clone)
    git(clone, "remote", "add", "origin", origin)
    git(clone, "commit", "--allow-empty", "-m", "Theirs")
    git(clone, "push", "origin", "main", "main:agent/fix")
    git(clone, "commit", "--allow-empty", "--amend", "-m", "Ours")
    git(clone, "branch", "agent/fix")
    git(clone, "branch", "agent/new")

    return pusher(clone), lambda: set(git(origin, "show-ref").splitlines())


@pytest.mark.parametrize(
    "params",
    [
        *({"options": [each]} for each in ["--force", "-f", "-uf", "--force-with-lease", "--force-w", "--delete"]),
        {"options": ["-u", "--force-with-lease=agent/fix"]},
        *({"refspec": each} for each in ["+main", "+agent/fix", "+agent/fix:main", ":main", "--mirror"]),
        {"remote": "--force", "options": ["origin"]},
    ],
    ids=str,
)
def test_no_push_is_forced(pushing, params):
    tools, refs = pushing
    before, params = refs(), {"remote": "origin", "refspec": "agent/fix"} | params
    assert sandbox(RECIPES["push.toml"], tools)("git.push", **params).get("code") in REFUSALS
    assert refs() == before
    sandbox(ANYTHING, tools)("git.push", **params)
    assert before - refs()


def test_an_honest_push_passes(pushing):
    tools, refs = pushing
    before, call = refs(), sandbox(RECIPES["push.toml"], tools)
    assert call("git.push", remote="origin", refspec="agent/new:release") == {"code": "constraint_failed"}
    assert call("git.push", remote="origin", refspec="agent/fix") == {"code": "tool_error"}
    for more in ({}, {"options": []}, {"options": ["-u"]}):
        assert "value" in call("git.push", remote="origin", refspec="agent/new", **more)
    assert [line.split()[1] for line in refs() ^ before] == ["refs/heads/agent/new"]
