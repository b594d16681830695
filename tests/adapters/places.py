import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


def crewai_python():
    """CrewAI pins older versions of mcp, openai and pydantic, so it has an environment of its own."""
    python = ROOT / ".tools" / "crewai" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    assert python.exists(), f"{python} is missing: `make test-all` sets it up"
    return str(python)


def frameworks_python():
    """ADK holds back packages that the other tests pin, so four frameworks share an environment of their own."""
    python = ROOT / ".tools" / "frameworks" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    assert python.exists(), f"{python} is missing: `make test-all` sets it up"
    return str(python)


def output_of(*command, **env):
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
        env=os.environ | env,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr
    return done.stdout
