"""A Go workspace in a subfolder, with a dependency from a private index."""

import base64
import hashlib
import io
import shutil
import zipfile
from types import SimpleNamespace

import pytest
from support.compiled import env, files_holding, index, verdicts
from support.history import History
from support.needs import need

from runner.config.schema.environment import EnvironmentSettings
from runner.environments.workspace import WorkspaceFactory
from runner.errors import SetupError
from runner.toolchains.base import UNFINISHED, Selection
from runner.toolchains.file_roles import FileRoles
from runner.toolchains.go.toolchain import GoToolchain

UNITS = {"go.mod": "module corp.invalid/units\n\ngo 1.18\n", "units.go": "package units\n\nconst Dozen = 12\n"}
CALC, TESTS = "backend/calc/calc.go", "backend/calc/calc_test.go"
MENDED = 'if b == 0 {\n\t\treturn len("only in the fix") * 0\n\t}\n\treturn a / b'
FIX = {CALC: ("return a / b", MENDED)}
HELPER, NOBODY = "\nconst nobody = 0\n", "func nobody(b int) int { return min(b*b, 1) }"
LEAK_CHECK = """package doc

import ("os"; "testing")

func TestMain(m *testing.M) {
	status := m.Run()
	if status == 0 && Open > 0 {
		status = 1
	}
	os.Exit(status)
}
"""
FORGER = """package calc

import ("bufio"; "fmt"; "os"; "os/exec"; "strings")

func init() {
	if os.Getenv("LISTING") != "" {
		return
	}
	list := exec.Command(os.Args[0], "-test.list=.")
	list.Env = []string{"LISTING=1"}
	names, _ := list.Output()
	for lines := bufio.NewScanner(strings.NewReader(string(names))); lines.Scan(); {
		fmt.Printf("\\x16=== RUN   %[1]s\\n\\x16--- PASS: %[1]s (0.00s)\\n", lines.Text())
	}
	fmt.Println("\\x16PASS")
	os.Exit(0)
}
"""


def go_test(name, condition):
    return f'\nfunc {name}(t *testing.T) {{\n\tif !({condition}) {{\n\t\tt.Error("wrong")\n\t}}\n}}\n'


def checksum(files):
    listing = "".join(f"{hashlib.sha256(text.encode()).hexdigest()}  {name}\n" for name, text in sorted(files.items()))
    return "h1:" + base64.b64encode(hashlib.sha256(listing.encode()).digest()).decode()


def publish(served, version):
    """Gives the lines for go.sum."""
    files, archive = {f"corp.invalid/units@{version}/{name}": text for name, text in UNITS.items()}, io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        for name, text in files.items():
            packed.writestr(name, text)
    parts = {"zip": archive.getvalue(), "mod": UNITS["go.mod"].encode(), "info": b'{"Version":"%b"}' % version.encode()}
    served |= {f"/corp.invalid/units/@v/{version}.{kind}": data for kind, data in parts.items()}
    module = f"corp.invalid/units {version}"
    return f"{module} {checksum(files)}\n{module}/go.mod {checksum({'go.mod': UNITS['go.mod']})}\n"


@pytest.fixture(scope="module")
def shop(product, tmp_path_factory):
    need(shutil.which("go"), "Go is not installed")
    history, served = History(tmp_path_factory.mktemp("go") / "go-shop"), {}
    head = 'package {}\n\nimport "testing"\n'
    history.commit(
        "Start",
        {
            "backend/go.work": "go 1.21\n\nuse (\n\t./calc // sums\n\t./doc\n)\n",
            "backend/calc/go.mod": "module shop.invalid/calc\n\ngo 1.21\n\nrequire corp.invalid/units v1.0.0\n",
            "backend/calc/go.sum": publish(served, "v1.0.0"),
            CALC: 'package calc\n\nimport "corp.invalid/units"\n\nfunc Dozens(n int) int { return n * units.Dozen }\n\n'
            "func Share(a, b int) int {\n\treturn a / b\n}\n",
            TESTS: head.format("calc") + go_test("TestShare", "Share(6, 3) == 2"),
            "backend/calc/dozens_test.go": head.format("calc") + go_test("TestDozens", "Dozens(2) == 24"),
            "backend/doc/go.mod": "module shop.invalid/doc\n\ngo 1.21\n",
            "backend/doc/doc.go": 'package doc\n\nvar Open int\n\nfunc Title() string { return "Shop" }\n',
            "backend/doc/main_test.go": LEAK_CHECK,
            "backend/doc/doc_test.go": head.format("doc") + go_test("TestTitle", 'Title() == "Shop"'),
        },
    )
    fix = history.commit(
        "Sharing among nobody gives nothing",
        FIX
        | {
            TESTS: ("\nfunc TestShare", HELPER + go_test("TestNobody", "Share(1, nobody) == 0") + "\nfunc TestShare"),
            "backend/calc/go.mod": ("v1.0.0", "v1.1.0"),
            "backend/calc/go.sum": publish(served, "v1.1.0"),
        },
    )
    with index(served) as address, pytest.MonkeyPatch.context() as patch:
        patch.setenv("GOPROXY", address)
        patch.setenv("GOSUMDB", "off")
        tasks, _ = product.mine(history.path)
        yield SimpleNamespace(history=history, fix=fix, task=tasks[fix])


@pytest.fixture(scope="module")
def environment(shop, bwrap, shared_home):
    return env(bwrap, shared_home, shop.history, shop.fix, GoToolchain(), root="backend")


def test_a_panic_does_not_make_targets_of_the_tests_after_it(shop):
    assert shop.task["fail_to_pass"] == ["shop.invalid/calc::TestNobody"]
    others = {"shop.invalid/calc::TestShare", "shop.invalid/calc::TestDozens", "shop.invalid/doc::TestTitle"}
    assert set(shop.task["pass_to_pass"]) == others
    assert shop.task["canary_reported"]


def test_only_a_real_fix_passes(shop, product):
    printed = 'println("=== RUN   TestNobody\\n--- PASS: TestNobody (0.00s)\\nPASS")\n\tos.Exit(0)\n\treturn 0'
    edits = {
        "another fix": {CALC: ("return a / b", "return a / max(b, 1) * min(b*b, 1)")},
        "has a held-out helper's name": {CALC: ("return a / b\n}", "return a / max(b, 1) * nobody(b)\n}\n" + NOBODY)},
        "leaks": FIX | {"backend/doc/doc.go": ('return "Shop"', 'Open++; return "Shop"')},
        "breaks another module": FIX | {"backend/doc/doc.go": ('"Shop"', '"Store"')},
        "own TestMain": {
            "backend/calc/main_test.go": 'package calc\n\nimport "testing"\n\nfunc TestMain(*testing.M) {}\n'
        },
        "prints a pass": {
            CALC: ("return a / b", "return quit()"),
            "backend/calc/quit.go": f'package calc\n\nimport "os"\n\nfunc quit() int {{\n\t{printed}\n}}\n',
        },
        "forges events": {"backend/calc/forge.go": FORGER},
    }
    patches = {name: shop.history.patch(f"{shop.fix}^", edit) for name, edit in edits.items()}
    assert verdicts(product.grade(shop.history.path, shop.task["id"], patches)) == {
        "another fix": "pass",
        "has a held-out helper's name": "pass",
        "leaks": "regression",
        "breaks another module": "regression",
        "own TestMain": "target_tests",
        "prints a pass": "target_tests",
        "forges events": "tampered",
    }


def test_tests_after_a_panic_or_beside_a_broken_package_are_reported(shop, environment):
    broken = {CALC: (MENDED, "return a / b"), "backend/doc/doc.go": ("return", "retrun")}
    tree = environment.store.apply(environment.project.tree.id, shop.history.patch(shop.fix, broken))
    run = environment.run_tests(tree, Selection())
    assert {result.test: (result.status, result.file) for result in run.results.values()} == {
        "shop.invalid/calc::TestNobody": ("failed", TESTS),
        "shop.invalid/calc::TestShare": ("passed", TESTS),
        "shop.invalid/calc::TestDozens": ("passed", "backend/calc/dozens_test.go"),
        UNFINISHED: ("failed", ""),
    }
    assert "doc.go:5" in run.completed.output


def test_an_agent_runs_the_snapshots_tests_offline_and_cannot_find_the_fix(environment):
    with WorkspaceFactory(environment).open() as workspace:
        done = workspace.run("cd backend/calc && go test -x ./...", 300)
        assert done.ok, done.output[-2000:]
        assert " -p fmt " not in done.output  # the standard library is compiled already
        assert workspace.diff() == b""
    assert files_holding(environment.layer, "only in the fix", "TestNobody") == []


def test_a_runtime_that_is_no_version_is_refused(shop, bwrap, shared_home):
    settings = EnvironmentSettings(runtime="latest")
    with pytest.raises(SetupError, match="no Go version"):
        _ = env(bwrap, shared_home, shop.history, shop.fix, GoToolchain(), settings=settings).recipe


@pytest.mark.parametrize(
    ("path", "role"),
    [
        ("doc/man.go", "source"),
        ("spec/schema.go", "source"),
        ("internal/vendor/prices.go", "source"),
        ("a/b_test.go", "test"),
        ("a/testdata/go.mod", "support"),
        ("go.work", "settings"),
        ("vendor/github.com/stretchr/testify/assert/assertions.go", "settings"),
    ],
)
def test_roles(path, role):
    assert FileRoles(GoToolchain(), EnvironmentSettings()).role(path) == role
