"""Imports point up the table of the layout in docs/developing.md, and only up."""

import ast
import re

from tests.support import ROOT

# A wall reads the files that its table names.
EXCEPTIONS = {("geometry/stating.py", "data")}


def test_no_package_imports_one_below_it():
    page = (ROOT / "docs" / "developing.md").read_text(encoding="utf-8")
    layers = re.findall(r"^\| `(\w+)(?:/|\.py)` \|", page, re.MULTILINE)
    assert {path.parent.name for path in ROOT.glob("app/*/__init__.py")} <= set(layers)
    downward = set()
    for path in ROOT.glob("app/**/*.py"):
        file = path.relative_to(ROOT / "app")
        own = file.parts[0].removesuffix(".py")
        if own == "__init__":  # it names the public interface
            continue
        # The small modules beside the packages are above them all.
        below = layers[layers.index(own) + 1 :] if own in layers else layers
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(file.parts):
                modules = [node.module] if node.module else [alias.name for alias in node.names]
                imported = {module.partition(".")[0] for module in modules}
                downward |= {(file.as_posix(), name) for name in imported.intersection(below)}
    assert downward == EXCEPTIONS
