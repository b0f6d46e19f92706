"""Ordinary scikit-learn scripts give much the same results with only their imports changed."""

import ast
import warnings
from pathlib import Path

import ironfit
import pytest
from numpy.testing import assert_allclose

SCRIPTS = sorted(Path(__file__).with_name("scripts").glob("*.py"))


class Migration(ast.NodeTransformer):
    """Imports from ironfit every name that it has."""

    def visit_ImportFrom(self, node):
        return [
            ast.ImportFrom("ironfit" if it.name in ironfit.__all__ else node.module, [it], 0)
            for it in node.names
        ]


def run(program, path):
    variables = {}
    exec(compile(ast.fix_missing_locations(program), path, "exec"), variables)
    return variables


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda it: it.stem)
def test_only_the_imports_change(path):
    program = ast.parse(path.read_text())
    with warnings.catch_warnings(action="ignore"):
        theirs = run(program, path)
    ours = run(Migration().visit(program), path)
    shared = theirs.keys() & ironfit.__all__
    assert len(shared) >= 3
    assert all(ours[name] is getattr(ironfit, name) is not theirs[name] for name in shared)
    # Random draws differ, so held-out scores do too, by a few rows in a hundred.
    assert_allclose(ours["results"], theirs["results"], rtol=0, atol=0.04)
