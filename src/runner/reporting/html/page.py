"""Fills the template of a self-contained page, so that every value stays text."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from runner.reporting.text import advice, figures, findings, wording
from runner.reporting.text.escaping import escape_controls

_FRAME_PACKAGE = "runner.reporting.html"  # holds page.html, page.css and page.js, which every page starts from


def _escape_value(value: object) -> object:
    return escape_controls(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _templates(package: str) -> Environment:
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(_FRAME_PACKAGE)]),
        autoescape=True,
        finalize=_escape_value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(advice=advice, figures=figures, findings=findings, wording=wording)
    return templates


def _asset(package: str, name: str) -> Markup:
    return Markup((files(package) / "templates" / name).read_text("utf-8"))


def render_page(package: str, name: str, **values: object) -> str:
    """Fill NAME.html of a package's templates, inlining NAME.css and NAME.js. No other script may run in the page."""
    style = _asset(_FRAME_PACKAGE, "page.css") + _asset(package, f"{name}.css")
    script = _asset(_FRAME_PACKAGE, "page.js") + _asset(package, f"{name}.js")
    script_hash = b64encode(sha256(script.encode()).digest()).decode()
    template = _templates(package).get_template(f"{name}.html")
    return template.render(values, style=style, script=script, script_hash=script_hash)
