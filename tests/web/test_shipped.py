"""What users get: the committed build, the installed wheel, and the exported site."""

import functools
import os
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from amla_runner.cli import main
from tests.web import node
from tests.web.server import served

pytestmark = pytest.mark.full


def test_the_committed_files_are_what_the_source_builds():
    assert node.output(node.start("scripts/build.ts", "--check")) == ""


def test_the_lock_file_names_no_registry():
    assert '"resolved"' not in (node.WEB / "package-lock.json").read_text()


def use(playground):
    assert playground.shell("jq -r '.[0].item' orders.json") == "Kettle\n"
    playground.example("Allow and deny")
    assert [verdict for verdict, _ in playground.calls()] == ["Allowed", "Denied"]


def test_it_works_from_the_installed_wheel(visit, tmp_path):
    target = tmp_path / "installed"
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, node.ROOT], check=True)
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-index", "--target", target, *tmp_path.glob("*.whl")], check=True
    )
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}}
    origin = subprocess.check_output([sys.executable, "-c", "import amla_runner as a; print(a.__file__)"], **options)
    assert origin.decode().startswith(str(target))
    with served([target / "bin" / "amla"], **options) as url:
        use(visit(url))


def test_it_works_in_a_subfolder_of_a_plain_static_host(visit, tmp_path):
    assert main(["playground", "--export", str(tmp_path / "try")]) == 0
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)) as host:
        threading.Thread(target=host.serve_forever).start()
        try:
            playground = visit(f"http://127.0.0.1:{host.server_port}/try/")
            use(playground)
        finally:
            host.shutdown()
