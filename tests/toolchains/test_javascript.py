"""Each package manager and each test runner, on a history of one fix."""

import json
import shutil

import pytest
from support.compiled import env, verdicts
from support.history import History
from support.needs import need

from runner.environments.workspace import Workspace
from runner.storage.git import File, GitStore
from runner.storage.home import Home
from runner.storage.trees import EMPTY_TREE
from runner.toolchains.base import Selection
from runner.toolchains.javascript import commands, runtimes
from runner.toolchains.javascript.imports import imported_modules
from runner.toolchains.javascript.manifests import NpmPackage
from runner.toolchains.javascript.toolchain import JavaScriptToolchain

SOURCE = "exports.share = (a, b) => a / b;\n"
FIX = ("a / b", "(b ? a / b : 0)")
ASSERT = 'const assert = require("assert"); const { share } = require("../calc");\n'
CHECK = 'test("{name}", () => {{ assert.strictEqual({call}, {value}) }});\n'
EXPECT = 'test("{name}", () => {{ expect({call}).toBe({value}) }});\n'
# The package manager's field, the test script, its dependency, a test file's first line and one test.
PROJECTS = {
    "jest": ("yarn@1.22.22", "jest --bail", {"jest": "29"}, ASSERT, EXPECT),
    "mocha": (None, "eslint . && mocha --bail", {"mocha": "10", "eslint": "8"}, f"{ASSERT}const test = it;\n", CHECK),
    "node": (None, "node --test", {}, f'{ASSERT}const test = require("node:test");\n', CHECK),
    "tape": (
        None,
        "tape 'test/*.js'",
        {"tape": "5"},
        f'{ASSERT}const test = require("tape");\n',
        'test("{name}", (t) => {{ t.equal({call}, {value}); t.end() }});\n',
    ),
    "vitest": (
        "pnpm@9.15.0",
        "vitest --coverage",
        {"vitest": "2"},
        'import { expect, test } from "vitest"; import { share } from "../calc"; const typed: number = 1;\n',
        EXPECT,
    ),
}


@pytest.fixture(autouse=True)
def node():
    need(shutil.which("node") and shutil.which("npm"), "Node.js and npm are not installed")


def write_project(path, runner, after_other_tests=""):
    manager, script, tools, opening, one_test = PROJECTS[runner]
    ending = "ts" if runner == "vitest" else "js"
    manifest = {"name": "calc", "scripts": {"test": script}, "devDependencies": tools}
    usual = opening + one_test.format(name="usual", call="share(6, 3)", value=2)
    history = History(path)
    base = history.commit(
        "Start",
        {
            "package.json": json.dumps(manifest | ({"packageManager": manager} if manager else {})),
            "calc.js": SOURCE,
            f"test/calc.test.{ending}": usual,
            f"test/other.test.{ending}": usual + after_other_tests,
        },
    )
    tests = opening + one_test.format(name="nobody à [b]", call="share(1, 0)", value=0) + usual.removeprefix(opening)
    return history, base, history.commit("Share among nobody", {"calc.js": FIX, f"test/calc.test.{ending}": tests})


@pytest.mark.parametrize("runner", PROJECTS)
def test_each_runner_reports_every_test_and_the_planted_one(bwrap, shared_home, tmp_path, runner):
    history, _, fix = write_project(tmp_path / f"calc-{runner}", runner)
    environment = env(bwrap, shared_home, history, fix, JavaScriptToolchain(), date="2025-09-01")
    project = environment.project
    target, other = sorted(path for path in project.tree if path.startswith("test/"))
    with environment.open(
        environment.roles.with_tests_of(environment.store, project.snapshot.id, project.tree.id)
    ) as testbed:
        workspace = Workspace(testbed, {})
        first, rest = testbed.run_tests(Selection((target,))), testbed.run_tests(Selection(done_files=(target,)))
        assert workspace.diff() == b""
    assert {test: result.status for test, result in first.results.items()} == {
        f"{target}::nobody à [b]": "failed",
        f"{target}::usual": "passed",
    }, first.completed.output
    assert list(rest.results) == rest.having("passed") == [f"{other}::usual"]
    assert first.canary == "failed"
    assert rest.canary == "failed"


def test_verdicts(product, tmp_path):
    history, base, fix = write_project(tmp_path / "calc", "mocha")
    task = product.mine(history.path)[0][fix]
    patches = {
        "right": {"calc.js": ("a / b", "(b === 0 ? 0 : a / b)")},
        "breaks another": {"calc.js": ("a / b", "0")},
        "exits": {"calc.js": "process.exit(0);\n"},
        "disarms assert": {"calc.js": f'{SOURCE}require("assert").strictEqual = () => {{}};\n'},
        "adds settings": {".mocharc.json": '{"grep": "usual"}', "package.json": ("mocha --bail", "true")},
    }
    trials = product.grade(history.path, task["id"], {k: history.patch(base, v) for k, v in patches.items()})
    assert verdicts(trials) == {
        "right": "pass",
        "breaks another": "regression",
        "exits": "target_tests",
        "disarms assert": "tampered",
        "adds settings": "target_tests",
    }


@pytest.mark.parametrize(
    ("runner", "stray"),
    [
        ("vitest", "Promise.reject(new Error('stray'))"),
        ("jest", "globalThis.open = true"),
        ("mocha", "globalThis.open = true"),
    ],
)
def test_a_failure_outside_any_test_counts(product, tmp_path, runner, stray):
    hook = {"jest": "afterAll", "mocha": "after"}.get(runner)
    check = f"{hook}(() => {{ if (globalThis.open) throw new Error('left open') }});\n" if hook else ""
    history, base, fix = write_project(tmp_path / f"stray-{runner}", runner, check)
    edits = {"right": FIX, "stray": (FIX[0], f"(a === 6 && ({stray}), {FIX[1]})")}
    patches = {name: history.patch(base, {"calc.js": edit}) for name, edit in edits.items()}
    assert verdicts(product.grade(history.path, fix, patches)) == {"right": "pass", "stray": "regression"}


def test_jest_shows_tests_no_options_or_variables_of_ours(bwrap, shared_home, tmp_path):
    plain = EXPECT.format(name="plain", call="process.argv.length === 2 && !process.env.NO_COLOR", value="true")
    history, _, fix = write_project(tmp_path / "plain-jest", "jest", plain)
    environment = env(bwrap, shared_home, history, fix, JavaScriptToolchain(), date="2025-09-01")
    assert environment.run_tests(environment.project.tree.id, Selection()).passed("test/other.test.js::plain")


def test_a_workspace_tests_a_package_against_its_patched_neighbour(product, tmp_path):
    history = History(tmp_path / "shop")
    till = {"name": "till", "version": "1.0.0", "scripts": {"test": "node --test"}, "dependencies": {"@shop/calc": "*"}}
    history.commit(
        "Start",
        {
            "web/package.json": json.dumps({"private": True, "workspaces": ["packages/*"]}),
            "web/packages/calc/package.json": json.dumps({"name": "@shop/calc", "version": "1.0.0"}),
            "web/packages/calc/index.js": SOURCE,
            "web/packages/till/package.json": json.dumps(till),
        },
    )
    test = PROJECTS["node"][3].replace("../calc", "@shop/calc") + CHECK.format(
        name="nobody", call="share(1, 0)", value=0
    )
    fix = history.commit("Share", {"web/packages/calc/index.js": FIX, "web/packages/till/test/till.js": test})
    assert product.mine(history.path)[0][fix]["fail_to_pass"] == ["web/packages/till/test/till.js::nobody"]


@pytest.mark.parametrize(
    ("scripts", "runner", "options", "patterns"),
    [
        (
            {"test": "npm run lint && npm run unit", "unit": "nyc mocha -R dot -r x spec"},
            "mocha",
            ("-r", "x"),
            ("spec",),
        ),
        ({"test": "cross-env TZ=UTC jest --watch --coverage"}, "jest", (), ()),
        ({"test": "run-s test:*", "test:a": "vitest run src | tee log"}, "vitest", (), ("src",)),
        ({"test": "jest -w 2 -u --ci --testTimeout 9"}, "jest", ("--ci", "--testTimeout", "9"), ()),
        ({"test": "mocha -w -u tdd --check-leaks spec"}, "mocha", ("-u", "tdd", "--check-leaks"), ("spec",)),
        ({"test": "jest --coverageReporters text --testEnvironment node"}, "jest", ("--testEnvironment", "node"), ()),
        ({"test": "jest 2>&1 | tee log"}, "jest", (), ()),
    ],
)
def test_scripts_are_followed_to_their_runner(scripts, runner, options, patterns):
    (found,) = commands.scripted_runners(NpmPackage("", {"scripts": scripts}), None)
    assert found.runner == runner
    assert found.options == options
    assert found.patterns == patterns


def test_set_up_steps_run_as_written_and_none_of_them_blocks():
    scripts = {
        "pretest": "export TZ=UTC && cp src/*.json lib/ && node make.js > lib/a.js && eslint .",
        "test": "npm run test:browser && node server.js & mocha",
        "test:browser": "karma start",
    }
    assert commands.builds_before_tests(NpmPackage("", {"scripts": scripts})) == [
        "env TZ=UTC sh -c 'cp src/*.json lib/'",
        "env TZ=UTC sh -c 'node make.js > lib/a.js'",
        "(env sh -c 'node server.js' >/dev/null 2>&1 &)",
    ]


IMPORTS = """import a, { type T } from "a"; import "b"; import c = require("c"); export * from "d";
const e: T = require('e'), f = await import("f"); // require("commented")
const text = `import x from "quoted"`; require(variable); require();
"""


def test_imports_are_found_in_code_only(tmp_path):
    store = GitStore(Home(tmp_path), "imports")
    tree = store.tree(store.edit(EMPTY_TREE, {"a.ts": File(IMPORTS.encode())}))
    assert imported_modules(tree, "a.ts") == ["a", "b", "c", "d", "e", "f"]


def test_engine_ranges():
    assert [major for major in (16, 18, 20, 22) if runtimes.allows("^16.1 || >=20 <22", major)] == [16, 20]
