"""The commands in the docs are run, in a small repository, against a scripted provider."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support import counter
from support.folders import SOLVED, write_tasks
from support.history import write_files
from support.product import Product

from runner.cli.arguments import parse
from runner.cli.invocation import Invocation

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
# These wait for a person, or need a service or a program that other tests stand up. Their config is checked here.
NOT_RUN = re.compile(
    r"^ui|^review(?!.*path)|tracker|tracking=server|executor=ray|harness=(?!oneshot)|sandbox=docker|experiment=demo"
    r"|select\.(area|since)|environment\.|base_url|ollama/|tasks=swebench"
)


def commands(page):
    blocks = "".join(re.findall(r"```(?:sh|cron|yaml)\n(.*?)```", page.read_text(), re.S)).replace("\\\n", " ")
    found = re.findall(r"(?:^|&& |run: )(?:\S*python -m runner|\S*ownbench) (?!--)(.*)", blocks, re.M)
    return [shlex.split(line, comments=True) for line in found]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_of_a_page_work(page, bwrap, provider, tmp_path, monkeypatch):
    repository = counter.write_history(tmp_path / "counter", 2).path
    model = provider.model().model_dump_json(exclude_unset=True)
    files = {f"conf/model/{name}.yaml": model for name in ("claude-sonnet", "claude-opus", "gpt-sol")}
    files["conf/ownbench.yaml"] = "environment: {test: sh run_tests.sh, report: '-'}\nharness: {}\n"
    files["reviews.csv"] = "task,repeat,decision\nlight-1,1,merge\n"
    files["issues.json"] = '[{"number": 1, "title": "A digit is missing", "body": "", "state": "closed"}]'
    write_files(repository, files | {"agent.sh": "true\n", "AGENTS.md": "Be brief.\n", "short.md": "Be brief.\n"})
    monkeypatch.chdir(repository)
    product = Product(tmp_path, tmp_path / "home")
    tasks, run = write_tasks(repository / "tasks", 2, SOLVED), tmp_path / "run"
    if any("FOLDER" in word or word == "compare" for words in commands(page) for word in words):
        for out in (tmp_path / "earlier", run):
            product(*tasks, "repeats=1", out=out)
    for words in commands(page):
        words = [word.replace("FOLDER", str(run)).replace("=PATH", f"={repository}") for word in words]
        if NOT_RUN.search(" ".join(words)):
            assert Invocation.of(parse(words), words).configs
        else:
            done = product(*words, cwd=repository)
            assert done.status == 0, f"{words}\n{done.output}"


def test_the_config_reference_follows_the_schema():
    written = subprocess.check_output([sys.executable, "docs/write_config.py"], cwd=CHECKOUT, text=True)
    assert (CHECKOUT / "docs/config.md").read_text() == written


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
