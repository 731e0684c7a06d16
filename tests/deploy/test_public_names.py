"""No library is used through a private name, which any release of it may change."""

import ast

import pytest

from tests.deploy.staging import ROOT

# Python documents these, for named tuples and enums, in spite of the underscore.
DOCUMENTED = {"_asdict", "_field_defaults", "_fields", "_make", "_replace", "_value_", "_missing_"}
# And this, for a process that must end without waiting for its threads.
DOCUMENTED.add("_exit")
BY_NAME = {"getattr", "hasattr", "setattr", "import_module", "__import__", "attrgetter"}


def is_private(dotted):
    return any(
        part.startswith("_") and not part.endswith("__") and part not in DOCUMENTED
        for part in dotted.split(".")
    )


def defined_names(trees):
    """Every attribute, method and variable that these modules define."""
    names = set()
    for node in (node for tree in trees for node in ast.walk(tree)):
        match node:
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Name(id=name, ctx=ast.Store())
                | ast.Attribute(attr=name, ctx=ast.Store())
            ):
                names.add(name)
    return names


def private_uses(tree, ours):
    """The nodes that import a private name, or reach for one that is not the object's own."""
    # A constructor's own object is not called self.
    in_constructors = {
        node
        for function in ast.walk(tree)
        if isinstance(function, ast.FunctionDef) and function.name == "__new__"
        for node in ast.walk(function)
    }
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                used = [alias.name for alias in aliases]
            case ast.ImportFrom(module=str(module), names=aliases):
                used = [f"{module}.{alias.name}" for alias in aliases]
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name) if name in ours:
                used = []
            case ast.Attribute(ctx=ast.Store()) if node in in_constructors:
                used = []
            case ast.Attribute(attr=name):
                used = [name]
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in BY_NAME:
                used = [str(each.value) for each in node.args if isinstance(each, ast.Constant)]
            case _:
                used = []
        if any(is_private(name) and not name.startswith("reconciler.") for name in used):
            yield node


def test_no_private_name_of_a_library_is_used():
    paths = [
        ROOT / "function_app.py",
        *ROOT.glob("reconciler/**/*.py"),
        *ROOT.glob("infra/**/*.py"),
    ]
    trees = {path.relative_to(ROOT): ast.parse(path.read_bytes()) for path in paths}
    ours = defined_names(trees.values())
    assert [
        f"{path}:{node.lineno}: {ast.unparse(node)}"
        for path, tree in trees.items()
        for node in private_uses(tree, ours)
    ] == []


@pytest.mark.parametrize(
    ("code", "is_found"),
    [
        ("from azure.eventgrid._legacy import Client", True),
        ("from azure.data.tables import _base_client", True),
        ("import azure.core._pipeline_client as pipeline", True),
        ("client._client.send_request()", True),
        ("self._client._client", True),
        ("self._inherited", True),
        ("super()._client", True),
        ("sheet._path = 1", True),
        ("getattr(sheet, '_path')", True),
        ("importlib.import_module('azure.eventgrid._legacy')", True),
        ("self._client.send(row._replace(etag=''), __name__, error.__cause__)", False),
    ],
)
def test_the_check_finds_each_way_to_a_private_name(code, is_found):
    assert any(private_uses(ast.parse(code), ours={"_client"})) == is_found
