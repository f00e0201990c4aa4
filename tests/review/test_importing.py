import csv

import pytest
from support.runs import make_review, make_run, make_task, write_run

from runner.config.schema.decision import DecisionSettings
from runner.errors import SetupError
from runner.reporting.report import write_reports
from runner.review.importing import import_reviews

CLEAN = "task,repeat,decision,minutes,comment\nt1,1,merge,7.5,très bien\nt2,2,request_changes,,\n"
HEADER = "task,repeat,decision,minutes\nt1,1,merge,1\n"


@pytest.fixture
def folder(tmp_path):
    return write_run(tmp_path / "run", make_run("PP", "FP", "-E"))


def saved(tmp_path, content):
    path = tmp_path / "reviews.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def stored(folder):
    return [(r.task, r.repeat, r.decision, r.minutes, r.rounds, r.comment) for r in folder.load().reviews]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("7.5", '"7,5"').replace(",1,", ",1.00,"),
        "March reviews,,,,\n,,,,\n" + CLEAN.replace("\n", ",,\n\n") + "Total,,,7.5,\n",
        "Minutes,Decision,Task ID,Team,Repeat,Comments\n7.5 min,Merged,t1,a,1,très bien\n,Request changes,t2,b,2\n",
        CLEAN + CLEAN,
    ],
)
def test_files_as_spreadsheets_save_them_import_once(folder, tmp_path, content):
    assert [import_reviews([folder], saved(tmp_path, content)) for _ in range(2)] == [2, 0]
    assert stored(folder) == [("t1", 1, "merge", 7.5, 1, "très bien"), ("t2", 2, "request_changes", None, 2, "")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "t22,1,merge,1", "line 3: model-a has no task 't22'. Is it 't2'"),
        (HEADER + "1.23E+56,1,merge,1", "open that column as text"),
        (HEADER + "t2,3,merge,1", "no repeat 3"),
        (HEADER + "t2,,merge,1", "no repeat is given"),
        (HEADER + "t3,1,merge,1", "no graded patch"),
        (HEADER + "t2,1,maybe,1", "decision is 'maybe'"),
        (HEADER + "t2,1,,4", "decision is ''"),
        (HEADER + "t2,1,merge,1:30", "minutes is '1:30'"),
        (HEADER + "t2,1,merge,nan", "minutes is 'nan'"),
        (HEADER + "t2,1,merge,-1", "minutes is '-1'"),
        (HEADER + "t2,1,merge,99999", "minutes is '99999'"),
        (HEADER + 't2,1,merge,"1,250"', "two ways"),
        (HEADER + "t2,1,merge,7,5", "more cells than columns"),
        (HEADER + 't2,1,merge,"7\nt2,2,merge,1\n', "line 3: a quotation mark"),
        (HEADER + "t1,1,reject,1", "line 2 gives another review"),
        ("run,task,repeat,decision\nother,t1,1,merge", "the run is 'other'"),
        ("task,decision,Decision\nt1,merge,reject\n", "two columns"),
        ("task,decision\nt1,\n", "holds no review"),
        ("", "needs a header row"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_file_names_the_cause_and_imports_nothing(folder, tmp_path, content, message):
    with pytest.raises(SetupError, match=message):
        import_reviews([folder], saved(tmp_path, content))
    assert stored(folder) == []


def test_missing_and_oversized_files_are_refused(folder, tmp_path):
    with pytest.raises(SetupError, match="Cannot read"):
        import_reviews([folder], tmp_path / "huge.csv")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(65 * 2**20)
    with pytest.raises(SetupError, match="limit of 64 MB"):
        import_reviews([folder], tmp_path / "huge.csv")


def test_a_sweeps_own_csv_can_be_filled_in(tmp_path):
    tasks, review = [make_task(1, id="-odd")], make_review("-odd", 1, comment="=fine\r\nreally ", minutes=2)
    runs = [make_run("P", name="a", tasks=tasks, reviews=[review]), make_run("P", name="b", tasks=tasks)]
    folders = [write_run(tmp_path / run.info.name, run) for run in runs]
    path = write_reports(folders, tmp_path, DecisionSettings(), 100)[2]
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    rows[2][rows[0].index("decision")] = "reject"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)

    assert import_reviews(folders, path) == 1
    assert [[each.decision for each in folder.load().reviews] for folder in folders] == [["merge"], ["reject"]]
    with pytest.raises(SetupError, match="no run is given"):
        import_reviews(folders, saved(tmp_path, "task,decision\n-odd,merge"))
