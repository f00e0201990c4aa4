import json

import pytest

from runner.errors import SetupError
from runner.tasks.trackers.issue_file import IssueFile

TITLE, BODY = "Refunds lose a dollar", 'Prints "-2.50", not -1.50; see the café receipt.\nEvery time.'
QUOTED = '"' + BODY.replace('"', '""') + '"'
ISSUE = {"number": 1005, "title": TITLE, "body": BODY, "state": "CLOSED"}
PARAGRAPH = [
    {"type": "text", "text": BODY.split("\n")[0]},
    {"type": "hardBreak"},
    {"type": "text", "text": "Every time."},
]
DOCUMENT = {"type": "doc", "content": [{"type": "paragraph", "content": PARAGRAPH}]}
FILES = {
    "gh.json": json.dumps([ISSUE | {"id": "I_kwDO"}], indent=1),
    "pages.json": json.dumps([ISSUE | {"number": 1, "pull_request": {}}]) + json.dumps([ISSUE | {"comments": 3}]),
    "lines.jsonl": f"{json.dumps(ISSUE | {'number': 2})}\r\n{json.dumps(ISSUE)}\r\n",
    "gitlab.json": json.dumps([{"id": 77, "iid": 1005, "title": TITLE, "description": BODY, "state": "closed"}]),
    "jira.json": json.dumps(
        {"issues": [{"id": "1", "key": "PAY-5", "fields": {"summary": TITLE, "description": DOCUMENT}}]}
    ),
    "gitlab.csv": f"Title,Description,Issue ID,State\n{TITLE},{QUOTED},1005,Closed\n",
    "jira.csv": f"Summary,Issue key,Issue id,Status,Description\n{TITLE},PAY-5,10001,Done,{QUOTED}\n",
    "excel.csv": f"\ufeffsep=;\nNumber;Title;Body\n1.005;{TITLE};{QUOTED}\n;;\n".replace("\n", "\r\n"),
    "titled.csv": f"Closed issues,,\n\n NUMBER , title,body,,\n1005.0, {TITLE} ,{QUOTED},,\nExported today\n",
    "tabs.txt": f"number\ttitle\tbody\n#1005\t{TITLE}\t{QUOTED}\n",
}


def export(tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return IssueFile(path)


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_issue(tmp_path, name):
    issue = export(tmp_path, name, FILES[name]).issue("PAY-5" if "jira" in name else "#1005")
    assert issue.title == TITLE
    assert issue.body == BODY
    assert issue.closed


def test_an_export_gives_statements_and_only_comments_known_to_be_earlier(shop):
    comments = "01/Mar/25 9:15 AM;id;Below zero; always,19/Mar/25 11:00 PM;id;Maybe after,3/4/25;id;Undated"
    header = "Summary,Issue key,Issue Type,Description,Comment,Comment,Comment"
    (shop.folder / "issues.csv").write_text(f"{header}\n{TITLE},PAY-5,Story,{QUOTED},{comments}\n")
    task = shop.curate(shop.task("PAY-5 Mend the sign"), issues_file="issues.csv").tasks[0]
    assert task.statement == f"{TITLE}\n\n{BODY}\n\nComment:\nBelow zero; always"
    assert task.statement_source == "issue"
    assert task.kind == "feature"


@pytest.mark.parametrize(
    ("message", "changelog", "source"),
    [
        ("Mend the sign, closing #1005", {}, "issue"),
        ("Mend the sign (issue1005)", {}, "issue"),
        ("Mend the sign", {"changelog.d/1005.bugfix.md": "Refunds are right."}, "issue"),
        ("Mend the sign", {"CHANGES.rst": "- Refunds are right. :issue:`1005`\n"}, "issue"),
        ("Mend the sign\n\nRefs #1005", {}, "commit"),
        ("Mend the sign, see #1005", {}, "commit"),
        ("Mend the sign\n\nFixes other/project#1005", {}, "commit"),
    ],
)
def test_which_references_mean_that_the_issue_was_resolved(shop, message, changelog, source):
    (shop.folder / "issues.json").write_text(FILES["gh.json"])
    task = shop.task(message, before={"a.py": "x = 1\n"}, after={"a.py": "x = 2\n"} | changelog)
    assert shop.curate(task, issues_file="issues.json").tasks[0].statement_source == source


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "number,title,body\n1,Café,b\n".encode("cp1252"), "not UTF-8"),
        ("a.csv", "number,title\n1,a\n", "needs a header row"),
        ("a.csv", 'number,title,body\n1,a,b\n2,a,"b\n3,a,b\n', "line 3: a quotation mark"),
        ("a.csv", "number,title,body\n1,a,b, and more\n", "line 2: more cells"),
        ("a.csv", "number,title,body\n05-Mar,a,b\n", "line 2: '05-Mar' is neither"),
        ("a.csv", "number,title,body\n1,a,b\n1,c,d\n", "line 2 and line 3 are both #1"),
        ("a.json", '[{"number": 1, "title": "a"', "not valid JSON"),
        ("a.json", '[{"number": 1}]', "entry 1: the issue has no title"),
        ("a.json", "[1]", "entry 1: expected an issue"),
        ("a.json", "[]", "holds no issues"),
    ],
)
def test_a_bad_export_says_what_is_wrong(tmp_path, name, content, message):
    with pytest.raises(SetupError, match=message):
        export(tmp_path, name, content)
