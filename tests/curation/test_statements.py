import pytest

SAID = "Refunds are shown wrongly"
CODE = {"before": {"a.py": "x = 1\n"}, "after": {"a.py": "x = 2\n"}}


@pytest.mark.parametrize(
    ("message", "branch"),
    [
        (f"Merge pull request #12 from team/sign\n\n{SAID}", ["wip", "tests", SAID, "Address review comments"]),
        ("Merge branch 'sign' into 'main'\n\nSee merge request team/tally!12", [SAID, "Fix typo"]),
        (f"Merged PR 12: {SAID}", []),
        (f"{SAID} (#12)\n\n* {SAID}\n\n* fix lint\n\n---------\n\nCo-authored-by: fixture <a@example.invalid>", []),
        (f"{SAID}\r\n\r\nFixes #1, fixes #2.\r\nRefs: PAY-3\r\nSigned-off-by: fixture\r\nChange-Id: I12", []),
        (f"[PAY-3] {SAID}\n\n(cherry picked from commit 0123456789abcdef)", []),
        (f"{SAID}, closes https://git.example.invalid/team/tally/issues/3", []),
        (f"Fix #12: {SAID}", []),
    ],
)
def test_bookkeeping_is_left_out(shop, message, branch):
    task = shop.curated(message, branch=branch)
    assert task.statement == SAID
    assert task.title == SAID
    assert task.statement_source == "commit"


@pytest.mark.parametrize(
    "message",
    [
        "Colours are wrong\n\n`#123456` and '#123' turn black, as does &#123; in UTF-8.",
        "Lists break\n\n* an empty one crashes\n* a nested one is flattened",
        "Output is wrong\n\n```\nerror #12\n\n\nsee #13\n```",
        'Tracebacks\n\n    return f"{cents // 100}.{cents % 100:02d}"\n    ValueError: deadbeef12',
    ],
)
def test_what_only_looks_like_bookkeeping_or_the_fix_stays(shop, message):
    assert shop.curated(message).statement == message


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("CHANGES.md", "- Older.\n", "## 1.1\n\n- {func}`show` keeps\n  the sign. {issue}`3` {pr}`4`\n- Older.\n"),
        ("HISTORY.rst", "", "Version 1.1\n-----------\n\nBug Fixes\n\n* :func:`~show` keeps the sign (issue3).\n"),
        ("changelog.d/3.bugfix.md", "", "`show` keeps the sign.\n"),
        (".changeset/odd-cats.md", "", '---\n"tally": patch\n---\n\n`show` keeps the sign.\n'),
    ],
)
def test_the_changelog_entry_that_the_fix_added_is_included(shop, path, old, new):
    task = shop.curated(SAID, CODE["before"] | ({path: old} if old else {}), CODE["after"] | {path: new})
    assert task.statement == f"{SAID}\n\n`show` keeps the sign."
    assert task.statement_source == "changelog"


def test_commits_of_a_branch_that_left_the_source_alone_are_left_out(shop):
    task = shop.task(**CODE)
    fixed = shop.commit(task.solution, SAID, task.base_commit)
    noted = shop.commit(shop.tree({"NOTES": "x"}, task.solution), "Put it in the right section", fixed)
    branch = {"commit": noted, "message": "Merge branch 'a'", "branch_messages": (SAID, "Put it in the right section")}
    task = task.model_copy(update={"change": task.change.model_copy(update=branch)})
    assert shop.curate(task).tasks[0].statement == SAID


def test_a_supplied_statement_and_labels_are_left_alone(shop):
    text = 'Fixes #3\r\n\r\n    sign_text = "-" if cents < 0 else ""\n'
    given = {"source": "dir", "commit": None, "change": None, "statement": text, "area": "billing", "kind": "refactor"}
    task = shop.curated(**given, trap="rounding")
    assert task.statement == text
    assert task.statement_source == "folder"
    assert task.area == "billing"
    assert task.kind == "refactor"
    assert task.trap == "rounding"
    assert task.flags == ("contains_fix",)


def test_a_folder_without_a_solution(shop):
    given = {"source": "dir", "commit": None, "change": None, "solution": None, "source_files": (), "test_files": ()}
    task = shop.curated(**given, statement="# Mend refunds\n")
    assert task.title == "Mend refunds"
    assert task.area == "other"
    assert task.flags == ()


def test_a_model_rewrites_once_without_seeing_the_fix_and_is_audited(shop):
    prompts = []

    def ask(system, prompt):
        prompts.append(prompt)
        return 'Receipts print refunds a dollar too low\n\nsign_text = "-" if cents < 0 else ""'

    task = shop.task()
    first = shop.curate(task, rewrite_model="openai/x", context={"ask": ask}).tasks[0]
    assert first.statement_source == "model_written"
    assert first.statement.startswith("Receipts print")
    assert "sign_text" not in first.statement
    assert shop.curate(task, rewrite_model="openai/x", context={"ask": ask}).tasks[0] == first
    assert shop.curate(task).tasks[0].statement_source == "commit"
    assert len(prompts) == 1
    assert "test_refund" in prompts[0]
    assert "sign_text" not in prompts[0]


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("feat(money): negative amounts", "feature"),
        ("[Fix] add the missing sign", "fix"),
        ("Add signs to amounts", "feature"),
        ("Rename the formatter", "refactor"),
        ("Migrate to decimal", "migration"),
        (SAID, "fix"),
    ],
)
def test_kinds(shop, message, kind):
    assert shop.curated(message).kind == kind


def test_sizes(shop):
    long = "".join(f"x{number} = {number}\n" for number in range(4000))
    task = shop.curated(before={"a.py": long}, after={"a.py": long + "y = 1\n" * 21})
    assert task.size == "medium"
    assert task.context_size == "medium"
    task = shop.curated()
    assert task.size == "small"
    assert task.context_size == "small"
