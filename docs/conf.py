"""Sphinx settings. Build with ``sphinx-build -W docs docs/_build``."""

import skseqbio

project = "skseqbio"
release = skseqbio.__version__
copyright = "the skseqbio contributors"

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
default_role = "literal"
html_theme = "furo"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
numpydoc_show_class_members = False
