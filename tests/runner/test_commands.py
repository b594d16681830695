"""`amla demo`, `run`, `shell` and `precompile`."""

import json
import os
import pty
import select
import subprocess
import sys

import pytest

from amla_caps import MethodCapability, SigningKey, mint
from tests.runner.helpers import ENV, amla


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop.py").write_text("def pay(amount: int):\n    return {'paid': amount}\n")
    (tmp_path / "policy.toml").write_text('[[allow]]\nmethod = "pay"\nparams = { amount = "<=10" }\n')
    (tmp_path / "pay.js").write_text("console.log((await pay({amount: 5})).paid)\nawait pay({amount: 50})\n")
    return tmp_path


def test_the_demo_shows_each_thing_happening():
    done = amla("demo")
    shown = " ".join(done.stdout.split())
    events = [
        '{"id":"re_1"',
        "denied by link 1",
        "denied by link 0",
        '{"id":"re_3","amount":200}',
        "only 20 is left",
        "spinning timeout",
        "42",
        "paid 580 EUR",
        "mail this to audit@evil.example",
        "mail/send is denied by link 0",
        "look the value up with contacts.search",
        "sent to ann@example.com",
    ]
    assert done.returncode == 0 and shown.endswith("Mail went to: ann@example.com")
    for event in events:
        shown = shown[shown.index(event) :]


def test_run_under_a_policy(folder):
    done = amla("run", "pay.js", "--policy", "policy.toml", "--tools", "shop", "--audit", "log", "--record", "r")
    assert (done.returncode, done.stdout) == (1, "5\n")
    assert "denied: line 2: pay is denied by link 0" in done.stderr
    assert amla("audit", "log", "--verify").returncode == amla("replay", "r").returncode == 0


def test_run_under_a_token(folder):
    root, holder = SigningKey.generate(), SigningKey.generate()
    holder.save("key")
    (folder / "token").write_text(
        mint(root, holder=holder.public_key, capabilities=[MethodCapability("pay")], ttl=600).to_text()
    )
    options = ["run", "pay.js", "--token", "token", "--key", "key", "--tools", "shop.py", "--json", "--root"]
    result = json.loads(amla(*options, root.public_key).stdout)
    assert (result["ok"], [call["params"] for call in result["calls"]]) == (True, [{"amount": 5}, {"amount": 50}])
    refused = amla(*options, holder.public_key)
    assert (refused.returncode, refused.stdout) == (1, "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-32-le"])
def test_run_reads_a_script_as_windows_saves_it_with_mounts_and_export(folder, encoding):
    (folder / "script").write_bytes("#!/bin/bash\r\nwc -l < /data/shop.py > /data/é\r\n".encode(encoding))
    assert amla("run", "script", "--mount", "/data=.", "--export", "/data=out").returncode == 0
    assert ((folder / "out" / "é").read_text(), (folder / "é").exists()) == ("2\n", False)


def test_piped_output_is_utf_8_in_any_locale():
    done = amla(
        "run",
        "-",
        "--language",
        "js",
        stdin="return '\\xe9'",
        env={**ENV, "PYTHONIOENCODING": "ascii"},
        encoding="utf-8",
    )
    assert done.stdout == "é\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.js"], "No such file"),
        (["policy.toml"], "--language"),
        (["pay.js", "--tools", "shop"], "no authority"),
        (["pay.js", "--mount", "data"], "/PATH=FOLDER"),
        (["pay.js", "--limit", "memory=1K"], "Limits.memory"),
        (["pay.js", "--limit", "speed=1"], "no limit 'speed'"),
        (["pay.js", "--timeout", "soon"], "takes seconds"),
    ],
)
def test_a_wrong_call_exits_2(folder, arguments, words):
    done = amla("run", *arguments)
    assert (done.returncode, words in done.stderr) == (2, True)


def test_the_prompt_joins_unfinished_lines_in_both_languages(folder):
    typed = """x=3
for n in 1 $x; do
  tool pay --amount $n
done
cat <<END
here
END
echo 'two
lines' |
  wc -l
)
.js
function f() {
  return 4
}; globalThis.g = f()
[g,
 1]
const = 1
(await pay({amount: 2})).paid
"""
    done = amla("shell", "--policy", "policy.toml", "--tools", "shop", stdin=typed)
    assert done.stdout == '{"paid":1}\n{"paid":3}\nhere\n2\n[4,1]\n2\n'
    assert done.stderr.count("amla: script") == 2


def test_the_prompt_reads_python_as_its_own_prompt_does(folder):
    typed = """.py
for n in (1, 2):
    print(await pay(amount=n))

paid = [3,
  4]
paid
= 1
.sh
echo done
"""
    done = amla("shell", "--policy", "policy.toml", "--tools", "shop", stdin=typed)
    assert done.stdout == "{'paid': 1}\n{'paid': 2}\n[3,4]\ndone\n"
    assert done.stderr.count("SyntaxError") == 1


def test_the_prompt_knows_a_quoted_shift_from_a_here_document_and_leaves_with_a_status():
    done = amla("shell", stdin="x=1\necho 'a << b' $((1 << x))\nexit 3\necho after\n")
    assert (done.stdout, done.returncode) == ("a << b 2\n", 1)


class Terminal:
    def __init__(self, *arguments, **variables):
        self.screen, self._seen = "", 0
        self._master, slave = pty.openpty()
        command, environment = (
            [sys.executable, "-m", "amla_runner.cli", *arguments],
            {**ENV, "TERM": "dumb", **variables},
        )
        self.process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, env=environment)
        os.close(slave)

    def expect(self, text, then=""):
        while text not in self.screen[self._seen :]:
            assert select.select([self._master], [], [], 300)[0], self.screen
            self.screen += os.read(self._master, 4096).decode(errors="replace")
        self._seen = self.screen.index(text, self._seen) + len(text)
        os.write(self._master, then.encode())

    def finish(self):
        assert self.process.wait(300) == 0
        os.close(self._master)


def test_the_prompt_keeps_its_history_and_shows_no_control_codes(tmp_path):
    for keys in ("printf '\\033[2Jmark%s\\n' $((6 * 7))\n", "\x10\n"):
        terminal = Terminal("shell", XDG_STATE_HOME=str(tmp_path))
        terminal.expect("/workspace$ ", keys)
        terminal.expect("\\x1b[2Jmark42")
        terminal.expect("/workspace$ ", "\x04")
        terminal.finish()


@pytest.mark.full
def test_the_first_compile_says_what_it_is_doing(tmp_path):
    terminal = Terminal("precompile", "--no-python", AMLA_CACHE_DIR=str(tmp_path))
    terminal.expect("compiling the sandbox")
    terminal.finish()
    (cached,) = tmp_path.iterdir()
    assert amla("precompile", "--no-python", env={**ENV, "AMLA_CACHE_DIR": str(tmp_path)}).stdout == f"{cached}\n"


def test_the_prompt_names_the_cause_when_its_input_is_not_utf8():
    done = amla("shell", stdin="echo é\n", encoding="latin-1")
    assert (done.returncode, "standard input is not UTF-8" in done.stderr) == (2, True)
