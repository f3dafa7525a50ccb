"""Sphinx's settings for the manual's site, which `make docs` builds."""

import omistrata

project = "omistrata"
version = release = omistrata.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
autodoc_typehints = "none"  # the docstrings give the types, in words
autodoc_default_options = {  # scikit-learn's routing of metadata, which its own manual describes
    "exclude-members": "get_metadata_routing, set_fit_request, set_predict_request, set_score_request, set_output"
}
autodoc_member_order = "bysource"
default_role = "literal"
napoleon_use_ivar = True
napoleon_use_rtype = False
