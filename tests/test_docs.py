"""Every example in the README, the manual and the docstrings runs."""

import doctest
import importlib
import pkgutil
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from click.testing import CliRunner

import skseqbio
from skseqbio.cli import main

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if EXAMPLE.search(page.read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)
    namespace = {"__name__": "__main__"}
    for language, source in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(source, page.name, "exec"), namespace)
            continue
        for command in re.findall(r"^\$ skseqbio (.*)", source, re.MULTILINE):
            result = CliRunner().invoke(main, shlex.split(command, comments=True))
            assert result.exit_code == 0, (command, result.output)
    plt.close("all")


def test_docstring_examples_give_what_they_show():
    names = [found.name for found in pkgutil.walk_packages(skseqbio.__path__, "skseqbio.")]
    modules = [importlib.import_module(name) for name in names if "__main__" not in name]
    results = [doctest.testmod(module) for module in modules]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_the_api_page_lists_every_public_name():
    listed = set((ROOT / "docs" / "api.md").read_text(encoding="utf-8").split())
    public = {f"skseqbio.{name}" for name in skseqbio.__all__}
    for package in ("datasets", "evaluation", "face", "gait", "gallery"):
        names = set(importlib.import_module(f"skseqbio.{package}").__all__) - set(skseqbio.__all__)
        public |= {f"skseqbio.{package}.{name}" for name in names}
    assert public - listed == set()
