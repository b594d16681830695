"""Prints the lowest version that pyproject.toml allows of each dependency, as constraints for pip."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in sorted(set(project["dependencies"]).union(*project["optional-dependencies"].values())):
    if not (found := re.match(r"([\w-]+)(?:\[.*\])?>=([\d.]+)", requirement)):
        raise SystemExit(f"{requirement} states no lowest version")
    print(f"{found[1]}=={found[2]}")
