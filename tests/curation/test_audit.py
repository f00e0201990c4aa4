import json
import subprocess
import sys

import pytest

REPORT = "Refunds lose a dollar\n\nA refund of 150 cents prints as -2.50 on every receipt."
LINE = 'sign_text = "-" if cents < 0 else ""'


def from_issue(shop, body, task=None):
    (shop.folder / "issues.json").write_text(json.dumps([{"number": 5, "title": "Refunds", "body": body}]))
    return shop.curate(task or shop.task("Mend it (#9)\n\nFixes #5"), issues_file="issues.json").tasks[0]


@pytest.mark.parametrize(
    ("leak", "left"),
    [
        (f"    {LINE}", "[…]"),
        (f"```python\ndef show(cents):\n    {LINE}\n    return other_way(cents)\n```", "[…]"),
        ("Try `'-' if cents<0 else ''` there.", "Try […] there."),
        ('Perhaps "-" if cents < 0 else "" would do.', "Perhaps […] would do."),
        ("--- a/src/money.py\n+++ b/src/money.py\n@@ -1 +1 @@\n-old\n+another = cure()", "[…]"),
        ('```diff\n-    return f"{cents // 100}.{cents % 100:02d}"\n+    return cure(cents)\n```', "[…]"),
        ("Done in https://git.example.invalid/team/tally/pull/9/files.", "Done in […]."),
        ("Done in [this](https://git.example.invalid/team/tally/-/commit/abc) and #9.", "Done in […] and […]."),
    ],
)
def test_the_fix_is_cut_from_an_issue(shop, leak, left):
    task = from_issue(shop, f"{REPORT}\n\n{leak}\n\nThanks.")
    assert task.statement == f"Refunds\n\n{REPORT}\n\n{left}\n\nThanks."
    assert task.flags == ()


def test_the_fixs_hash_is_cut(shop):
    task = shop.task("Fixes #5")
    statement = from_issue(shop, f"See {task.commit[:8]} or {task.commit}, not 1234567.", task).statement
    assert statement.endswith("See […] or […], not 1234567.")


def test_an_example_that_reproduces_the_fault_stays(shop):
    body = '```python\nfrom money import show\nassert show(-150) == "-1.50"\n```\n\n```diff\n--1.50\n+-2.50\n```'
    assert from_issue(shop, body).statement.endswith(body)


def test_a_commit_messages_recipe_is_cut_and_an_issues_is_flagged(shop):
    recipe = "Use `abs` before dividing. The new `sign_text` goes\nin front."
    task = shop.curated(f"{REPORT} {recipe} Zero stays 0.00.")
    assert task.statement == f"{REPORT} Zero stays 0.00."
    assert task.flags == ()
    task = from_issue(shop, f"{REPORT} {recipe}")
    assert task.flags == ("describes_fix",)
    assert "sign_text" in task.flag_notes["describes_fix"]


NAMES = {
    "python function": (
        (
            "a.py",
            "",
            "def _trim(text):\n    return text\n\n\ndef quiet(\n    text,\n    loud=False,\n): return text.lower()\n",
        ),
        ("test_a.py", "from a import (\n    quiet,\n)\n\nassert quiet('A')\n"),
        ["`def quiet(text, loud=False)`, in `a.py`"],
    ),
    "python keyword, method and attribute": (
        (
            "a.py",
            "class Bill:\n    def __init__(self, cents):\n        pass\n",
            "class Bill:\n    def __init__(self, cents, tip=0):\n        self.gratuity = tip\n\n"
            "    def __repr__(self):\n        return ''\n\n    def share(self, ways):\n        part = 1\n",
        ),
        ("test_a.py", "part = Bill(1, tip=2)\nassert part.share(2), part.gratuity\n"),
        [
            "`def __init__(self, cents, tip=0)`, changed, in `Bill` in `a.py`",
            "`def share(self, ways)`, in `Bill` in `a.py`",
            "`gratuity`, in `a.py`",
        ],
    ),
    "python switch": (
        ("a.py", "parser = 1\n", 'parser = 1\nparser.add_argument("--dry-run", choices=["utf-8"])\n'),
        ("test_a.py", 'main(["--dry-run", "utf-8"])\n'),
        ["`--dry-run`, in `a.py`"],
    ),
    "python, nothing new": (
        ("a.py", "def slug(text):\n    return text\n", "def slug(text: str):\n    result = text.lower()\n"),
        ("test_a.py", "result = slug('A')\nassert result == 'A'.lower()\n"),
        [],
    ),
    "typescript": (
        ("a.ts", "", "export const quiet = (text: string): string => text.toLowerCase();\nconst unused = 1;\n"),
        ("a.test.ts", 'import {\n  quiet,\n} from "./a";\nexpect(quiet("A"));\n'),
        ["`export const quiet = (text: string): string`, in `a.ts`"],
    ),
    "javascript option": (
        ("a.js", "function parse(opts) {\n}\n", "function parse(opts) {\n  return opts.depth;\n}\n"),
        ("test/a.js", "var parse = require('../a');\nparse({ depth: 1 });\n"),
        ["`depth`, in `a.js`"],
    ),
    "go": (
        (
            "a.go",
            "type Bill struct {\n}\n",
            "type Bill struct {\n\tTip int // cents\n}\n\n"
            "func (b *Bill) Share(ways int) (int, error) {\n\treturn 1, nil\n}\n",
        ),
        ("a_test.go", "func TestShare(t *testing.T) {\n\tb := Bill{Tip: 1}\n\tb.Share(2)\n}\n"),
        ["`Tip int`, in `Bill` in `a.go`", "`func (b *Bill) Share(ways int) (int, error)`, in `Bill` in `a.go`"],
    ),
    "rust": (
        (
            "src/a.rs",
            "pub enum Fault {\n    Empty,\n}\n",
            "pub enum Fault {\n    Empty,\n    Negative(i64),\n}\n\nimpl Fault {\n"
            "    pub fn code<'a>(&'a self) -> u8 {\n        1\n    }\n    fn new() {}\n}\n",
        ),
        ("tests/a.rs", "#[test]\nfn codes() {\n    Fault::Negative(1).code();\n    Vec::new();\n}\n"),
        ["`Negative(i64)`, in `Fault` in `src/a.rs`", "`pub fn code<'a>(&'a self) -> u8`, in `Fault` in `src/a.rs`"],
    ),
    "java": (
        (
            "Bill.java",
            "public class Bill {\n}\n",
            "public class Bill {\n    public static final int MOST = 9;\n    public List<Bill> share(int ways) {\n"
            "        return null;\n    }\n    @Override\n    public String toString() {\n    }\n}\n",
        ),
        (
            "BillTest.java",
            "class BillTest {\n    void shares() {\n        new Bill().share(Bill.MOST).toString();\n    }\n}\n",
        ),
        [
            "`public static final int MOST`, in `Bill` in `Bill.java`",
            "`public List<Bill> share(int ways)`, in `Bill` in `Bill.java`",
        ],
    ),
}


@pytest.mark.parametrize("case", NAMES)
def test_names_that_the_tests_need_are_stated_without_their_bodies(shop, case):
    (path, before, after), (test_path, test), entries = NAMES[case]
    task = shop.curated(REPORT, {path: before or "\n"}, {path: after, test_path: test})
    assert [line[2:] for line in task.statement.split("\n") if line.startswith("- ")] == entries
    assert task.flags == ()


def test_rust_tests_beside_the_code_are_tests(shop):
    tests = "#[cfg(test)]\nmod tests {\n    fn helper() {}\n"
    tests += "    #[test]\n    fn it() {\n        halve(helper());\n    }\n}\n"
    after = {"src/lib.rs": f"fn halve(n: u8) -> u8 {{\n    n / 2\n}}\n\n{tests}"}
    task = shop.curated(f"{REPORT}\n\n    halve(helper());", {"src/lib.rs": "\n"}, after, test_files=["src/lib.rs"])
    assert "halve(helper());" in task.statement
    assert task.statement.endswith("names:\n\n- `fn halve(n: u8) -> u8`, in `src/lib.rs`")
    assert task.flags == ("tests_internals",)


def test_an_imported_task_is_flagged_for_a_name_that_it_does_not_state(shop):
    after = {"a.py": "def quiet(text):\n    pass\n", "test_a.py": "from a import quiet\n"}
    task = shop.curated(after=after, source="swebench", change=None, statement=REPORT)
    assert task.statement == REPORT
    assert task.flags == ("unstated_names",)


@pytest.mark.parametrize(
    ("stated", "elsewhere", "expected", "flags"),
    [
        ("", "", "must be positive", ("exact_wording",)),
        ("", "", "Amount -1 must be positive!", ("exact_wording",)),
        ('Say "must be positive".', "", "must be positive", ()),
        ("", 'fail("Size must be positive")', "must be positive", ()),
        ("", "", "amounts that must be refused", ()),
    ],
)
def test_exact_wording(shop, stated, elsewhere, expected, flags):
    after = {"a.py": 'raise ValueError(f"Amount {cents} must be positive!")\n', "test_a.py": f"check({expected!r})\n"}
    assert shop.curated(f"{REPORT} {stated}", {"a.py": "\n", "b.py": f"{elsewhere}\n"}, after).flags == flags


@pytest.mark.parametrize(
    ("message", "flags"),
    [
        ("Fix some minor issues in show", ("thin_statement",)),
        (REPORT, ()),
        ("返金の金額が一ドル少なく表示されてしまう", ()),
    ],
)
def test_thin_statements(shop, message, flags):
    assert shop.curated(message).flags == flags


def test_oversized_and_bundled(shop):
    after = {f"m{number}.py": "x = 1\n" for number in range(11)} | {"CHANGES.md": "- One.\n- Two.\n- Three.\n"}
    assert shop.curated(REPORT, after=after).flags == ("oversized", "bundled")


def test_sharpness_is_the_share_of_undone_hunks_that_the_tests_notice(shop):
    def module(first, second, comment):
        return f"A = {first}\r\n" + "\r\n" * 9 + f"# {comment}\r\n" + "\r\n" * 9 + f"B = {second}"

    graded = []

    def fails(jobs):
        graded.extend(shop.store.tree(tree).text("a.py") for _, tree in jobs)
        runs = [
            subprocess.run([sys.executable, "-IS", "-c", f"{code}\nassert A == 2"], capture_output=True)
            for code in graded
        ]
        return [run.returncode != 0 for run in runs]

    task = shop.task(REPORT, {"a.py": module(1, 1, "old")}, {"a.py": module(2, 2, "new")})
    assert shop.curate(task, context={"fails": fails}).tasks[0].sharpness is None
    measured = shop.curate(task, sharpness=True, context={"fails": fails}).tasks[0]
    assert measured.sharpness == 0.5
    assert measured.flags == ("blunt_tests",)
    assert shop.curate(task, sharpness=True, context={"fails": fails}).tasks[0] == measured
    assert shop.curate(task).tasks[0] == measured
    assert graded == [module(1, 2, "new"), module(2, 1, "new")]
