"""The docs run, and the modules import one way."""

import ast
import dataclasses
import doctest
import graphlib
import importlib
import pkgutil
import re
from pathlib import Path

import ironfit
import pytest
from matplotlib import pyplot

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
    pyplot.switch_backend("agg")
    results = []
    for name in names:
        results.append(doctest.testmod(importlib.import_module(name)))
        pyplot.close("all")
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_each_rust_module_imports_only_from_floors_above_it():
    floors = re.findall(r"^(?:pub )?mod (\w+);", (ROOT / "src/lib.rs").read_text(), re.MULTILINE)
    for path in ROOT.glob("src/**/*.rs"):
        floor = path.relative_to(ROOT / "src").parts[0].removesuffix(".rs")
        if floor != "lib":
            used = set(re.findall(r"\bcrate::(\w+|\{)", path.read_text()))
            assert used <= set(floors[: floors.index(floor) + 1]), path


def imports_of(path):
    """What a file imports from the package, wherever in it, as dotted names."""
    package = ".".join(path.relative_to(ROOT / "python").parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (it.name for it in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{it.name}" for it in node.names)


def test_python_modules_import_one_way():
    table = (ROOT / "docs/architecture.md").read_text("utf-8").partition("## The package")[2]
    floors = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)))
    paths = {
        ".".join(it.relative_to(ROOT / "python").with_suffix("").parts).removesuffix(
            ".__init__"
        ): it
        for it in ROOT.glob("python/ironfit/**/*.py")
    }
    graph = graphlib.TopologicalSorter()
    for module, path in paths.items():
        used = [it for it in imports_of(path) if it.partition(".")[0] == "ironfit"]
        graph.add(
            module,
            *(it if it in paths else it.rpartition(".")[0] for it in used if it != "ironfit._core"),
        )
        if module != "ironfit":
            allowed = floors[: floors.index(module.split(".")[1]) + 1]
            assert {f"{it}.".split(".")[1] for it in used} <= set(allowed), module
    # It raises on a cycle, as there could be within one package.
    graph.prepare()


def test_the_sweep_times_everything_public():
    from sweep_subjects import SUBJECTS

    results = {it for it in ironfit.__all__ if dataclasses.is_dataclass(getattr(ironfit, it))}
    timed = {it.name.split()[0] for it in SUBJECTS} | {"save", "load"}
    assert set(ironfit.__all__) - results == timed
