"""Fills templates so that every value stays text, in HTML and in Markdown."""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from runner.reporting.terminal.console import inert
from runner.reporting.text import advice, figures, findings, wording

_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|&~$]")
# Forges turn mentions, issue numbers and addresses into links even when escaped; a zero-width space stops them.
_LINKED_BY_FORGES = re.compile(r"(?<=@)|(?<=[#!])(?=\d)|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


def _as_html(value: object) -> object:
    return inert(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _as_markdown(value: object) -> str:
    line = " ".join(inert(str(value)).split())
    return _LINKED_BY_FORGES.sub("\u200b", _MARKDOWN_SYNTAX.sub(r"\\\g<0>", line))


@cache
def _templates(html: bool) -> Environment:
    environment = Environment(
        loader=PackageLoader("runner.reporting"),
        autoescape=html,
        finalize=_as_html if html else _as_markdown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(w=wording, advice=advice, figures=figures, findings=findings)
    return environment


def _assets(*names: str) -> Markup:
    return Markup("".join((files("runner.reporting") / "templates" / name).read_text("utf-8") for name in names))


def render_markdown(name: str, **values: object) -> str:
    return _templates(html=False).get_template(f"{name}.md").render(values)


def render_page(name: str, **values: object) -> str:
    """One self-contained page, whose policy lets only its own script run."""
    script = _assets("page.js", f"{name}.js")
    script_hash = b64encode(sha256(script.encode()).digest()).decode()
    style = _assets("page.css", f"{name}.css")
    template = _templates(html=True).get_template(f"{name}.html")
    return template.render(values, script=script, script_hash=script_hash, style=style)
