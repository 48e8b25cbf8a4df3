# SPDX-License-Identifier: GPL-2.0
"""The packages keep the order in which docs/lab.md lists them."""

import ast
import importlib.util
import re
import unittest

from lab.core.settings import LAB


def imported(source, package):
    """The top-level names of the lab that a module of `package` imports."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("lab.")}


class Shape(unittest.TestCase):
    def setUp(self):
        page = (LAB.parents[1] / "docs/lab.md").read_text()
        self.order = re.findall(r"^\| `(\w+)/` \|", page.partition("\n## Targets")[0], re.M)

    def test_the_map_has_every_package(self):
        packages = {path.parent.name for path in LAB.glob("*/__init__.py")}
        self.assertEqual(sorted(self.order), sorted(packages - {"tests"}))

    def test_few_modules_are_outside_a_package(self):
        self.assertLessEqual(len(list(LAB.glob("*.py"))), 4)

    def test_a_package_imports_only_those_before_it(self):
        for number, name in enumerate(self.order, 1):
            for path in (LAB / name).rglob("*.py"):
                package = ".".join(path.relative_to(LAB.parent).parent.parts)
                self.assertEqual(imported(path.read_text(), package) - {*self.order[:number]},
                                 set(), path)

    def test_every_form_of_import_is_seen(self):
        self.assertEqual(imported("import os, lab.a.x\nfrom lab import b\nfrom .. import c\n"
                                  "def f():\n from ..d.x import y\n from . import x", "lab.e"),
                         set("abcde"))
