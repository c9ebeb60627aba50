"""Sphinx's settings for `make docs`.

The source folder is the checkout itself, so a relative link means the same as on a git host.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

project = html_title = "sodlab"
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "docstrings",
    "generated_parts",
]
nitpicky = True

root_doc = "README"
include_patterns = [
    *("README.md", "CHANGELOG.md", "CONTRIBUTING.md"),
    *("docs/**.md", "examples/*/README.md", "notebooks/README.md"),
]
exclude_patterns = [".*", "data", "outputs", "site"]  # only so that they are not searched
myst_heading_anchors = 4
highlight_language = "none"
smartquotes = False  # which would make a dash of a flag's two hyphens

default_role = "literal"  # docstrings mark code as Markdown does
# Annotations name private types.
autodoc_typehints, napoleon_attr_annotations = "none", False
napoleon_use_ivar = True
nitpick_ignore_regex = [("py:exc", "KeyboardInterrupt|SodlabError|ValueError")]

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["sodlab.css"]
html_copy_source = html_show_copyright = html_use_index = html_domain_indices = False
