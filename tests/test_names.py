import ast
from collections import defaultdict

from tests.support.requests import ROOT


def test_no_public_class_name_means_two_things():
    modules = defaultdict(set)
    for path in (ROOT / "gateway").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                modules[node.name].add(str(path.relative_to(ROOT)))
    assert "Budget" in modules
    assert {name: paths for name, paths in modules.items() if len(paths) > 1} == {}
