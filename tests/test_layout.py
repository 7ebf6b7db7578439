import re
from pathlib import Path

import pytest

import skseqbio

#: A package may import only from the rows below its own.
ROWS = [
    ["cli"],
    ["gallery"],
    ["recipes"],
    ["evaluation"],
    ["datasets"],
    ["video"],
    ["gait", "face", "compose", "classifiers"],
    ["hmm"],
]
DEPTH = {package: depth for depth, row in enumerate(ROWS) for package in row}


@pytest.mark.parametrize("package", DEPTH)
def test_imports_point_down(package):
    files = (Path(skseqbio.__file__).parent / package).rglob("*.py")
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    imported = set(re.findall(r"^\s*(?:from|import) skseqbio\.([a-z]+)", source, re.MULTILINE))
    assert package in imported
    assert {other for other in imported - {package} if DEPTH[other] <= DEPTH[package]} == set()
    assert not re.search(r"from sklearn\S*\._|from sklearn\S* import _", source)


@pytest.mark.parametrize("name", skseqbio.__all__)
def test_every_top_level_name_can_be_imported(name):
    assert getattr(skseqbio, name).__name__ == name
