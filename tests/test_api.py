"""The public names: listed, documented, typed, and loaded only when they are used."""

import ast
import inspect
import subprocess
import sys
import tomllib
from importlib import import_module, resources

import pytest

import omistrata
from tests.conftest import ROOT


def test_dir_editors_and_the_loader_know_the_same_names():
    tree = ast.parse(inspect.getsource(omistrata))
    for_editors = next(node for node in tree.body if isinstance(node, ast.If)).body
    homes = {alias.name: node.module for node in for_editors for alias in node.names}
    assert set(homes) == set(omistrata.__all__) == set(omistrata._HOMES) == set(dir(omistrata)) - {"__version__"}
    assert all(getattr(import_module(home), name) is getattr(omistrata, name) for name, home in homes.items())


@pytest.mark.parametrize("name", sorted(set(omistrata.__all__) - {"InputError"}))
def test_a_public_name_documents_its_parameters(name):
    assert "Parameters\n----------" in inspect.cleandoc(getattr(omistrata, name).__doc__)


def test_importing_and_listing_the_package_loads_nothing():
    code = "import sys, omistrata; dir(omistrata); print([name for name in sys.modules if 'omistrata.' in name])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_package_ships_its_types():
    """Hatch puts every file of the package in the wheel, unless git ignores it or the build's settings choose."""
    assert resources.files("omistrata").joinpath("py.typed").is_file()
    assert "build" not in tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]
    assert subprocess.run(["git", "check-ignore", "-q", "--no-index", "omistrata/py.typed"], cwd=ROOT).returncode


def test_installed_scripts_find_their_entry_point():
    code = "import sys; from omistrata.cli import main; sys.argv[1:] = ['--version']; main()"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == omistrata.__version__
