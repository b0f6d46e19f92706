"""Installs each package in a clean environment outside the checkout, and runs the examples
there."""

import argparse
import os
import re
import shlex
import subprocess
import tempfile
import venv
from pathlib import Path

README = Path(__file__).resolve().parents[1] / "README.md"
#: The docstrings' examples reach every estimator, and so every family's kernels.
DOCSTRINGS = """
import doctest, ironfit
runner = doctest.DocTestRunner()
for name in ironfit.__all__:
    for test in doctest.DocTestFinder().find(getattr(ironfit, name), name, globs={}):
        runner.run(test)
assert runner.tries > len(ironfit.__all__) and not runner.failures
print(runner.tries, "lines of examples hold in", ironfit.__file__)
"""


def check(source: str, launcher: list[str]) -> None:
    example = re.findall(r"```python\n(.*?)```", README.read_text("utf-8"), re.DOTALL)[0]
    source = source if "://" in source else os.path.abspath(source)
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        python = str(Path(folder, "Scripts" if os.name == "nt" else "bin", "python"))

        def run(*command: str) -> None:
            subprocess.run(command, cwd=folder, check=True)

        # -I keeps PYTHONPATH and the user's own packages out.
        run(python, "-I", "-m", "pip", "install", "--quiet", "--no-cache-dir", source)
        run(python, "-I", "-c", "import ironfit")
        run(python, "-I", "-m", "pip", "install", "--quiet", "pandas")
        run(*launcher, python, "-I", "-X", "utf8", "-c", example + DOCSTRINGS)
    print(f"{source} works")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", help="wheels, source archives or git URLs")
    parser.add_argument("--under", type=shlex.split, default=[], help="an emulator for Python")
    arguments = parser.parse_args()
    for source in arguments.sources:
        check(source, arguments.under)
