"""Build the repository's Markdown into a site: `sphinx-build -W -c docs . site`.

The navigation, the glossary and the API reference are filled in here, so that each has one source.
"""

import inspect
import logging
import re
import shutil
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.util.logging import getLogger

import stability
from stability.report.glossary import GLOSSARY

project = html_title = "llm-stability"
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "reports/**"]
exclude_patterns = [".*", "build", "site"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = html_copy_source = False
highlight_language = "none"
smartquotes = False  # They would turn the two hyphens of an option into a dash.
myst_heading_anchors = 4
myst_enable_extensions = ["deflist"]
default_role = "literal"
autodoc_default_options = {"members": True, "member-order": "bysource"}
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]  # An entry may name several.
python_maximum_signature_line_length = 88
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"
logging.getLogger("arviz").setLevel(logging.WARNING)  # The theme turns on every library's log.

# Public names are listed in this order, each at the first mention of its module or its package.
TOPICS = {
    "Reading answers": ("readers.read", "study", "published", "readers", "parsing", "api.judge"),
    "Collecting answers": ("api.runs", "collect"),
    "Describing answers": ("metrics", "decompose"),
    "Fitting": ("api.fitting", "results", "sampling"),
    "Effects, comparisons and plans": ("decisions", "api.decisions"),
    "Instruments, people and games": ("psychometrics", "games"),
    "Specs and simulation": ("spec", "api.export", "posterior"),
    "Reports and plots": ("api", "report"),
    "Errors and warnings": ("errors",),
}
REMOTE_ASSET = re.compile(r'<(?:script|link|img)\b[^>]*\b(?:src|href)="(?:https?:)?//[^"]*')


def navigation(readme: str) -> str:
    """A group of the sidebar for each row of the README's table of pages."""
    groups = []
    for title, links in re.findall(r"^\| ([^|]+) \| (\[.+) \|$", readme, re.MULTILINE):
        pages = [f"{name} <{path}>" for name, path in re.findall(r"\[(.+?)\]\((.+?)\)", links)]
        groups.append("\n".join(["```{toctree}", ":hidden:", f":caption: {title}", *pages, "```"]))
    return "\n".join(groups)


def glossary() -> str:
    return "\n\n".join(f"{term}\n: {GLOSSARY[term]}" for term in sorted(GLOSSARY, key=str.lower))


def api_reference() -> str:
    members = {name: getattr(stability, name) for name in sorted(stability.__all__, key=str.lower)}
    lines = []
    for topic, modules in TOPICS.items():
        lines += [f"## {topic}", "```{eval-rst}"]
        for module in modules:
            for name, member in list(members.items()):
                if member.__module__.startswith(f"stability.{module}"):
                    kind = "class" if inspect.isclass(members.pop(name)) else "function"
                    lines.append(f".. auto{kind}:: stability.{name}")
        lines.append("```")
    if members:
        getLogger(__name__).warning("No topic of the API reference has %s.", ", ".join(members))
    return "\n".join(lines)


def fill_in(app: Sphinx, page: str, source: list[str]) -> None:
    if page == root_doc:
        source[0] += "\n" + navigation(source[0])
    elif page == "reports/README":
        source[0] += "\n```{toctree}\n:hidden:\n:glob:\n*\n```"
    elif page == "docs/glossary":
        app.env.note_dependency(Path(app.srcdir, "stability/report/glossary.py"))
        source[0] += "\n" + glossary()
    elif page == "docs/api":
        app.env.note_dependency(Path(app.srcdir, "stability/__init__.pyi"))
        source[0] += "\n" + api_reference()


def finish(app: Sphinx, error: Exception | None) -> None:
    """Give the site a front page, and make sure that it works without a network."""
    if error or app.builder.format != "html":
        return
    site = Path(app.outdir)
    shutil.copyfile(site / f"{root_doc}.html", site / "index.html")
    for page in site.rglob("*.html"):
        for asset in REMOTE_ASSET.findall(page.read_text("utf-8")):
            getLogger(__name__).warning("%s needs the network: %s", page, asset)


def setup(app: Sphinx) -> None:
    app.connect("source-read", fill_in)
    app.connect("build-finished", finish)
