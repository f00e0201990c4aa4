"""Of a file that holds the product's settings and the test runner's, only the runner's come from the merged fix."""

import json
import tomllib
from xml.etree.ElementTree import fromstring

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.toolchains.java.toolchain import JavaToolchain
from runner.toolchains.javascript.toolchain import JavaScriptToolchain
from runner.toolchains.python.toolchain import PythonToolchain
from runner.toolchains.rust.toolchain import RustToolchain

PYPROJECT = '[project.scripts]\nshop = "{}"\n\n[tool.pytest.ini_options]\naddopts = "{}"\n'
SETUP_CFG = "[options]\ninstall_requires = {}\n\n[tool:pytest]\naddopts = {}\n"
CARGO = '[features]\ndefault = ["{}"]\n\n[[test]]\nname = "{}"\n'
PACKAGE = '{{"main": "{}", "jest": {{"testRegex": "{}"}}}}'
POM = (
    "<project><properties><shop.rate>{}</shop.rate></properties>"
    "<build><plugins><plugin><artifactId>{}</artifactId></plugin></plugins></build></project>"
)
FILES = [
    (PythonToolchain, "pyproject.toml", PYPROJECT, tomllib.loads),
    (PythonToolchain, "setup.cfg", SETUP_CFG, str.split),
    (RustToolchain, "Cargo.toml", CARGO, tomllib.loads),
    (JavaScriptToolchain, "package.json", PACKAGE, json.loads),
    (JavaToolchain, "pom.xml", POM, lambda text: sorted(fromstring(text).itertext())),
]


@pytest.mark.parametrize(("toolchain", "path", "template", "read"), FILES)
def test_the_patch_keeps_the_products_part(toolchain, path, template, read):
    attempt, merged = template.format("own", "lax"), template.format("fixed", "strict")
    graded = toolchain().hold_out(path, attempt.encode(), merged.encode())
    assert read(graded.decode()) == read(template.format("own", "strict"))


@pytest.mark.parametrize(("toolchain", "path", "template"), [case[:3] for case in FILES])
@settings(max_examples=40, deadline=None, derandomize=True)
@given(cut=st.integers(0, 150), junk=st.binary(max_size=4))
def test_a_damaged_file_stays_as_it_is_or_gets_the_runners_part(toolchain, path, template, cut, junk):
    whole = template.format("own", "lax").encode()
    attempt = whole[:cut] + junk + whole[cut:]
    graded = toolchain().hold_out(path, attempt, template.format("fixed", "strict").encode())
    assert graded == attempt or b"strict" in graded


def test_a_pom_gets_the_versions_that_its_other_modules_may_use():
    pom = b"<project><properties><assertj.version>%d</assertj.version></properties></project>"
    for attempt in (b"<project/>", pom % 2):
        assert JavaToolchain().hold_out("pom.xml", attempt, pom % 3) == pom % 3
