"""The shape of the two packages and of their wheels. The order of their layers is checked by `make lint`."""

import graphlib
import tomllib
from pathlib import Path

import grimp
import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ["amla_caps", "amla_runner"]


def test_no_module_imports_in_a_circle():
    """Imports inside functions and those for typing count too."""
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "amla_runner._sandbox.sandbox" in imports["amla_runner"]  # This one is for typing only.
    graphlib.TopologicalSorter(imports).prepare()


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_has_at_most_eight_loose_files(package):
    assert 0 < len([path for path in (ROOT / package).glob("[!.]*") if path.is_file()]) <= 8


def test_the_small_wheel_asks_for_the_same_versions_as_the_whole():
    whole, small = (
        tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
        for folder in (".", "packaging/amla-caps")
    )
    for field in ("version", "requires-python", "license", "classifiers"):
        assert small[field] == whole[field]
    assert {*small["dependencies"]} < {*whole["dependencies"]}
    for extra in ("issuer", "client", "postgres", "sql"):
        needed = {*small["optional-dependencies"][extra]} - {*whole["dependencies"]}
        assert needed == {*whole["optional-dependencies"][extra]}
