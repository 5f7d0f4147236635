"""The manual as a site: sphinx-build -W docs docs/_build/html"""

import re

import gpurel

project = html_title = "gpurel"
author = "The gpurel developers"
version = release = gpurel.__version__

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon", "sphinx_copybutton"]
templates_path = ["_templates"]
exclude_patterns = ["_build", "**.ipynb_checkpoints"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
nb_merge_streams = True
nb_execution_mode = "off"  # The tests run the notebooks.

autodoc_typehints = "description"
autodoc_typehints_description_target = "documented"
autodoc_member_order = "groupwise"
default_role = "literal"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_custom_sections = ["Returns"]  # Prose, as in scanpy, where NumPy would have a list of types.

html_theme = "sphinx_book_theme"
html_static_path = ["_static"]
html_css_files = ["notebooks.css"]
html_show_copyright = False
html_theme_options = {"max_navbar_depth": 2, "navbar_persistent": []}
copybutton_exclude = ".linenos, .gp, .go"


def mark_relative_links(app, path, parent, content):
    """MyST moves an included file's links, such as the README's, only if they share a prefix."""
    content[0] = re.sub(r"\]\((?!https?:|#)", "](./", content[0])


def keep_prose_plain(app, kind, name, member, options, lines):
    """A quoted prefix such as "X_" would be taken for a link, and a property's words before a colon for its type."""
    lines[:] = [line if line.startswith((">>>", "...")) else re.sub(r'( "\w+)_"', r'\1\\_"', line) for line in lines]
    if kind == "property" and lines and lines[0]:
        lines[0] = f": {lines[0]}"


def hide_private_constructors(app, kind, name, member, options, signature, returned):
    return ("", None) if kind == "class" and re.search(r"[( ]_\w", signature or "") else None


def setup(app):
    app.connect("autodoc-process-docstring", keep_prose_plain, priority=400)
    app.connect("autodoc-process-signature", hide_private_constructors)
    app.connect("include-read", mark_relative_links)
