"""Sphinx's settings. `make docs` gathers the pages with pages.py, and then builds the site."""

from pathlib import Path

from pygments.lexers.special import TextLexer
from sphinx.util import logging

import coverlab

project = "coverlab"
release = coverlab.__version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_copybutton",
]
templates_path = [str(Path(__file__).with_name("templates"))]
nitpicky = True
default_role = "code"
smartquotes = False  # which would turn --option into a dash

myst_heading_anchors = 3
myst_enable_extensions = ["dollarmath"]
myst_dmath_allow_digits = myst_dmath_allow_space = False  # as on GitHub, so prices stay text

autodoc_typehints = "none"  # the docstrings give the types in words
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"
copybutton_exclude = ".linenos, .gp, .go"

html_theme = "pydata_sphinx_theme"
html_title = "coverlab"
html_static_path = ["static"]
html_css_files = ["coverlab.css"]
html_show_copyright = False
html_show_sourcelink = False
html_theme_options = {"header_links_before_dropdown": 7, "navbar_align": "left"}
html_sidebars = {
    name: []
    for name in ("docs/tutorial", "docs/gallery", "docs/reference/commands", "C*", "results/**")
}


def check_public_names(app, env):
    documented = env.domains["py"].objects
    for name in coverlab.__all__:
        if f"coverlab.{name}" not in documented:
            logging.getLogger(__name__).warning("coverlab.%s is missing from api.rst", name)


def hide_constructor(app, what, name, member, options, signature, returns):
    if what == "class" and "Do not create this class yourself" in member.__doc__:
        return "", None
    return None


def skip_field(app, what, name, member, skip, options):
    """Skip the fields of a named tuple, which the docstring of its class describes."""
    return (member.__doc__ or "").startswith("Alias for field") or None


def setup(app):
    app.connect("autodoc-process-signature", hide_constructor, priority=400)
    app.connect("autodoc-skip-member", skip_field)
    app.add_lexer("output", TextLexer)  # what a command printed
    app.connect("env-check-consistency", check_public_names)
