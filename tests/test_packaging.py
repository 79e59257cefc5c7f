"""Imports against declarations, read from the files alone.

A fresh environment cannot show everything: PyTorch brings networkx and jinja2 along, and an import
inside a function fails only when it runs.
"""

import ast
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
# Each member's folder, its import name, and the siblings that it may import.
MEMBERS = {
    "trajdata": ("trajdata", set()),
    "unlearn": ("unlearn", set()),
    "trajmetrics": ("trajmetrics", set()),
    "trajmodels": ("trajmodels", {"trajdata", "unlearn"}),
    "trajmu-cli": ("trajmu", {"trajdata", "unlearn", "trajmetrics", "trajmodels"}),
}
PROJECTS = {
    name: tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for name, folder in {"root": ROOT, **{n: ROOT / "packages" / n for n in MEMBERS}}.items()
}
SIBLINGS = {PROJECTS[name]["name"]: module for name, (module, _) in MEMBERS.items()}

each_member = pytest.mark.parametrize("member", MEMBERS)


def imports(path):
    """The top-level packages outside the standard library that a file imports, anywhere in it."""
    names = []
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names


def source_imports(member):
    source = ROOT / "packages" / member / "src" / MEMBERS[member][0]
    return {path.relative_to(source.parent): imports(path) for path in source.rglob("*.py")}


def modules(requirements):
    """The import names of these requirements."""
    return {SIBLINGS.get(name := Requirement(line).name, name) for line in requirements}


def extras(project):
    return PROJECTS[project].get("optional-dependencies", {})


def third_party(requirements):
    return {line for line in requirements if Requirement(line).name not in SIBLINGS}


def test_every_form_of_import_is_seen(tmp_path):
    path = tmp_path / "module.py"
    path.write_text("import os, a.b as c\nfrom . import d\ndef f():\n    from e.g import h\n")
    assert imports(path) == {"a", "e"}


def test_every_folder_is_a_known_member():
    assert {path.parent.name for path in ROOT.glob("packages/*/pyproject.toml")} == set(MEMBERS)


@each_member
def test_every_import_is_declared(member):
    declared = modules(PROJECTS[member]["dependencies"]).union(
        [MEMBERS[member][0]], *map(modules, extras(member).values())
    )
    files = source_imports(member)
    assert files
    assert {path: names - declared for path, names in files.items() if names - declared} == {}


@each_member
def test_every_requirement_is_imported(member):
    assert (
        modules(PROJECTS[member]["dependencies"]).difference(*source_imports(member).values())
        == set()
    )


@each_member
def test_siblings_are_allowed_and_pinned_to_a_local_version(member):
    requirements = set(PROJECTS[member]["dependencies"]).union(*extras(member).values())
    siblings = requirements - third_party(requirements)
    assert modules(siblings) <= MEMBERS[member][1]
    assert [line for line in siblings if not ("==" in line and line.endswith("+trajmu"))] == []


@pytest.mark.parametrize("project", PROJECTS)
def test_no_requirement_leads_to_a_strangers_package(project):
    requirements = set(PROJECTS[project]["dependencies"]).union(*extras(project).values())
    assert {Requirement(line).name for line in requirements}.isdisjoint(SIBLINGS.values())


def test_the_light_packages_stay_light():
    assert modules(PROJECTS["unlearn"]["dependencies"]) == {"numpy", "torch"}
    for member in ("trajdata", "trajmetrics"):
        assert "torch" not in modules(PROJECTS[member]["dependencies"])


def test_only_the_command_line_imports_click():
    importers = {
        path.parts[:2]
        for member in MEMBERS
        for path, names in source_imports(member).items()
        if "click" in names
    }
    assert importers == {("trajmu", "cli")}


def test_the_root_requires_the_union_of_the_members():
    required = [line for member in MEMBERS for line in PROJECTS[member]["dependencies"]]
    assert set(PROJECTS["root"]["dependencies"]) == third_party(required)
    offered = {}
    for member in MEMBERS:
        for extra, lines in extras(member).items():
            offered.setdefault(extra, set()).update(third_party(lines))
    assert {extra: set(lines) for extra, lines in extras("root").items()} == offered
