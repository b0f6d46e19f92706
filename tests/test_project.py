"""The docs run, and the Rust modules import one way."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import ironfit
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_in_the_docs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    exec(compile("\n".join(blocks), page, "exec"), {})


def test_examples_in_docstrings_hold():
    names = [module.name for module in pkgutil.walk_packages(ironfit.__path__, "ironfit.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_each_rust_module_imports_only_from_floors_above_it():
    floors = re.findall(r"^(?:pub )?mod (\w+);", (ROOT / "src/lib.rs").read_text(), re.MULTILINE)
    for path in ROOT.glob("src/**/*.rs"):
        floor = path.relative_to(ROOT / "src").parts[0].removesuffix(".rs")
        if floor != "lib":
            used = set(re.findall(r"\bcrate::(\w+|\{)", path.read_text()))
            assert used <= set(floors[: floors.index(floor) + 1]), path
