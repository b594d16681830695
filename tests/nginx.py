"""A real, private nginx on loopback, with its default limits."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.issuer.harness import eventually

# One process stays under the test's own user, and so can write to the test's folder.
_CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    {folders}
    server {{
        listen 127.0.0.1:{port};
        location / {{ proxy_pass http://127.0.0.1:{upstream}; }}
    }}
}}
"""


@contextlib.contextmanager
def nginx_before(upstream):
    """Gives the URL of a proxy for the port `upstream`."""
    program = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    assert program, "nginx is not installed: apt-get install nginx"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    folders = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    with tempfile.TemporaryDirectory(prefix="amla-nginx-") as folder:
        Path(folder, "nginx.conf").write_text(_CONFIGURATION.format(folders=folders, port=port, upstream=upstream))
        with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as server:
            try:
                # It writes this file once it listens.
                eventually(lambda: Path(folder, "nginx.pid").exists() or server.poll() is not None)
                assert server.poll() is None, "nginx did not start"
                yield f"http://127.0.0.1:{port}"
            finally:
                server.kill()
