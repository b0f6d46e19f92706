"""Every public name is documented. Run this file to rewrite docs/api.md from the docstrings."""

import doctest
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import ironfit
import pytest

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
MODULES = [ironfit] + [
    importlib.import_module(f"ironfit.{it.name}")
    for it in pkgutil.iter_modules(ironfit.__path__)
    if not it.name.startswith("_")
]
PUBLIC = {f"{it.__name__}.{name}": getattr(it, name) for it in MODULES for name in it.__all__}


def section(item, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(\n\n\w+\n-+\n|\Z)", inspect.getdoc(item), re.M | re.S)
    return found[1] if found else ""


def is_result(item):
    """Users receive one, and never make it."""
    return inspect.isclass(item) and not section(item, "Parameters") and not hasattr(item, "fit")


def members(item):
    """The public names that our own classes give it."""
    ours = [it for it in getattr(item, "__mro__", ()) if it.__module__.startswith("ironfit")]
    names = {name for it in ours for name in vars(it) if not re.match(r"_|set_\w+_request", name)}
    return sorted(names)


def methods(item):
    return [name for name in members(item) if inspect.isroutine(getattr(item, name))]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_a_summary_its_parameters_and_an_example(name):
    item = PUBLIC[name]
    assert inspect.getdoc(item).split("\n\n")[0].endswith(".")
    # tests/test_project.py runs it.
    assert doctest.DocTestParser().get_examples(section(item, "Examples"))
    if is_result(item):
        assert section(item, "Attributes")
    else:
        heads = re.findall(r"^\S[^:\n]*", section(item, "Parameters"), re.M)
        assert set(re.findall(r"\w+", " ".join(heads))) == set(inspect.signature(item).parameters)
    assert [it for it in methods(item) if not inspect.getdoc(getattr(item, it))] == []


def call(name, item):
    signature = inspect.signature(item)
    plain = [it.replace(annotation=it.empty) for it in signature.parameters.values()]
    return f"{name}{inspect.Signature([it for it in plain if it.name != 'self'])}"


def entry(name, item):
    name = name.removeprefix("ironfit.")
    objective = re.split(r"\n\n\w+\n-+\n", inspect.getdoc(item))[0].replace("``", "`")
    parts = [f"### {name}", objective]
    if is_result(item):
        heads = re.findall(r"^\S[^:\n]*", section(item, "Attributes"), re.M)
        attributes = [it for head in heads for it in re.findall(r"\w+", head)]
    else:
        parts.insert(1, f"`{call(name, item)}`")
        attributes = [it for it in members(item) if it.endswith("_")]
    for title, names in ("Methods", methods(item)), ("Attributes", attributes):
        if names:
            parts.append(f"{title}: " + ", ".join(f"`{it}`" for it in names))
    return "\n\n".join(parts)


TITLES = {
    "_bayes": "Naive Bayes",
    "_ensemble": "Boosting and forests",
    "_kernel": "Kernel machines",
    "_linear": "Linear models",
    "_neighbors": "Nearest neighbours",
    "_network": "Bayesian networks",
    "_neural": "Multilayer perceptrons",
    "_nonlinear": "Curve fitting",
    "_prepare": "Preparing data",
    "_sequence": "Sequences",
    "_storage": "Saving",
    "_tree": "Decision trees",
    "plot": "Plots",
}


def reference():
    families = {}
    for name, item in PUBLIC.items():
        package = item.__module__.split(".")[1]
        families.setdefault(TITLES.get(package, package.strip("_").title()), []).append(name)
    parts = [
        "# API reference",
        "Every public name, made from the docstrings. `help()` on one adds its parameters' "
        "meanings "
        "and an example.",
    ]
    for title, names in sorted(families.items()):
        parts += [f"## {title}", *(entry(name, PUBLIC[name]) for name in sorted(names))]
    return "\n\n".join(parts) + "\n"


def test_the_reference_page_is_up_to_date():
    assert PAGE.read_text("utf-8") == reference(), "Run python tests/test_reference.py"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
