import base64
import time
from datetime import UTC, datetime

import pytest
from support.trackers import GitHub, GitLab, Jira

from runner.errors import InfrastructureError, SetupError
from runner.tasks.trackers import hosted
from runner.tasks.trackers.hosted import site_and_project

TITLE, BODY = "Refunds lose a dollar", "A refund of 150 cents is printed as -2.50 on every receipt."
STARTED = datetime(2025, 3, 10, tzinfo=UTC)
COMMENTS = [
    ("2025-03-01T00:00:00Z", "It happens below zero only.", False),
    ("2025-03-02T00:00:00Z", "This issue is stale.", True),
    ("2025-03-03T00:00:00Z", "Whole dollars are fine.", False),
    ("2025-03-04T00:00:00Z", "It should read -1.50.", False),
    ("2025-03-11T00:00:00Z", "I took the absolute value first.", False),
]


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for service in hosted.SERVICES.values():
        monkeypatch.delenv(service.token_env, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("TEAM_TOKEN", "right")


@pytest.fixture(params=[GitHub, GitLab, Jira])
def tracker(request):
    server = request.param()
    server.authorization = "Bearer right"
    yield server
    server.close()


def only(*kinds):
    return pytest.mark.parametrize("tracker", kinds, indirect=True)


def settings(tracker, **more):
    return {"kind": tracker.kind, "url": tracker.url, "project": tracker.project, "token_env": "TEAM_TOKEN"} | more


def closing(shop, tracker, number=5):
    cited = f"PAY-{number}" if tracker.kind == "jira" else f"#{number}"
    return shop.task(f"Mend the sign of amounts\n\nFixes {cited}", started=STARTED)


def curated(shop, tracker, task, **more):
    return shop.curate(task, tracker=settings(tracker, **more)).tasks[0]


def test_the_closed_issue_is_the_statement_with_every_page_of_earlier_comments(shop, tracker):
    tracker.issue(5, TITLE, BODY, COMMENTS, labels=["enhancement"])
    task = curated(shop, tracker, closing(shop, tracker))
    early = [f"Comment:\n{COMMENTS[index][1]}" for index in (0, 2, 3)]
    assert task.statement == "\n\n".join([TITLE, BODY, *early])
    assert task.title == TITLE
    assert task.statement_source == "issue"
    assert task.kind == "feature"
    assert task.references == ("PAY-5" if tracker.kind == "jira" else "#5",)


def test_replies_are_kept_until_a_refresh_is_asked_for(shop, tracker):
    tracker.issue(5, TITLE, BODY)
    tasks = closing(shop, tracker), closing(shop, tracker, number=404)
    first = shop.curate(*tasks, tracker=settings(tracker))
    tracker.issue(5, "Edited since", BODY)
    tracker.requests.clear()
    assert shop.curate(*tasks, tracker=settings(tracker)) == first
    assert not tracker.requests
    assert curated(shop, tracker, tasks[0], refresh=True).title == "Edited since"


@pytest.mark.parametrize("closed_at", [None, "2024-01-01T00:00:00Z"], ids=["open", "closed long before"])
def test_an_issue_that_this_change_did_not_close_is_not_used(shop, tracker, closed_at):
    tracker.issue(5, TITLE, BODY, closed_at=closed_at)
    task = curated(shop, tracker, closing(shop, tracker))
    assert task.statement == "Mend the sign of amounts"
    assert task.statement_source == "commit"


def test_a_private_issue_is_passed_over_and_then_read_once_there_is_a_token(shop, tracker):
    tracker.private.add(tracker.issue(5, TITLE, BODY))
    task = closing(shop, tracker)
    assert curated(shop, tracker, task, token_env=None).statement_source == "commit"
    assert curated(shop, tracker, task).statement_source == "issue"
    assert curated(shop, tracker, task, token_env=None).statement_source == "issue"


def test_a_private_project_is_not_mistaken_for_one_without_issues(shop, tracker):
    tracker.private.add(tracker.root)
    with pytest.raises(SetupError, match=f"does not show .*{tracker.project}.*_TOKEN"):
        curated(shop, tracker, closing(shop, tracker), token_env=None)


def test_a_wrong_token_is_named_but_not_shown(shop, tracker, monkeypatch):
    monkeypatch.setenv("TEAM_TOKEN", "mistyped")
    with pytest.raises(SetupError, match="refused the token in TEAM_TOKEN") as error:
        curated(shop, tracker, closing(shop, tracker))
    assert "mistyped" not in str(error.value)


def test_passing_faults_are_retried(shop, tracker):
    tracker.issue(5, TITLE, BODY)
    tracker.faults = [(429, {"Retry-After": 0}, {}), (502, {}, "Bad gateway"), (None, {}, "")]
    assert curated(shop, tracker, closing(shop, tracker), wait_seconds=0).statement_source == "issue"


def test_an_outage_stops_the_run_rather_than_changing_the_task(shop, tracker):
    tracker.issue(5, TITLE, BODY)
    tracker.faults = [(503, {}, "")] * 5
    task = closing(shop, tracker)
    with pytest.raises(InfrastructureError, match="HTTP 503"):
        curated(shop, tracker, task, wait_seconds=0)
    assert curated(shop, tracker, task).statement_source == "issue"


@only(GitHub)
def test_a_spent_rate_limit_is_waited_out_if_short_and_reported_if_long(shop, tracker, monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", lambda seconds: pauses.append(seconds) if seconds > 1 else None)
    tracker.issue(5, TITLE, BODY)
    task = closing(shop, tracker)

    def spent(seconds):
        headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + seconds}
        return 403, headers, {"message": "API rate limit exceeded"}

    tracker.faults = [spent(3000)]
    with pytest.raises(InfrastructureError, match=r"rate limit .* A token in GITHUB_TOKEN"):
        curated(shop, tracker, task, token_env=None)
    tracker.faults = [spent(100), (403, {}, {"message": "You have exceeded a secondary rate limit"})]
    assert curated(shop, tracker, task).statement_source == "issue"
    assert pauses == [pytest.approx(100, abs=10), 60]


@only(GitHub, GitLab)
def test_the_trackers_own_link_finds_the_issue_and_the_first_commit_dates_the_work(shop, tracker):
    task = shop.task("Mend the sign of amounts (#9)")
    tracker.issue(5, TITLE, BODY, COMMENTS)
    tracker.pull_request(9, task.commit, "Mend the sign", "", closes=[5])
    task = curated(shop, tracker, task)
    assert task.statement.endswith("It should read -1.50.")
    assert {"#5", "#9" if tracker.kind == "github" else "!9"} <= set(task.references)


@only(GitHub, GitLab)
def test_without_an_issue_the_pull_request_speaks_less_its_template(shop, tracker):
    task = shop.task("Mend the sign of amounts (#9)")
    body = f"<!-- Describe it -->\r\n## Why\r\n{BODY}\r\n\r\n## Checklist\r\n- [x] I added tests\r\n\r\nCloses #404"
    tracker.pull_request(9, task.commit, TITLE, body)
    task = curated(shop, tracker, task)
    assert task.statement == f"{TITLE}\n\n## Why\n{BODY}"
    assert task.statement_source == "pull_request"


@only(GitHub)
def test_an_issue_of_another_repository_and_a_moved_issue(shop, tracker):
    moved = tracker.issue(8, TITLE, BODY, root="/api/v3/repositories/42")
    tracker.resources["/api/v3/repos/team/support/issues/5"] = (301, {"Location": tracker.url + moved}, {})
    task = curated(shop, tracker, shop.task("Mend it\n\nResolves https://git.example.invalid/team/support/issues/5"))
    assert task.title == TITLE
    assert task.references == ("team/support#5",)


@only(GitHub)
def test_a_redirect_to_another_server_is_not_followed(shop, tracker):
    elsewhere = GitHub()
    tracker.faults = [(302, {"Location": elsewhere.url + elsewhere.root}, {})]
    with pytest.raises(SetupError, match="HTTP 302"):
        curated(shop, tracker, closing(shop, tracker))
    elsewhere.close()
    assert not elsewhere.requests


def test_a_sign_in_page_is_reported(shop, tracker):
    tracker.faults = [(200, {}, "<html>Sign in</html>")]
    with pytest.raises(SetupError, match="did not answer in JSON"):
        curated(shop, tracker, closing(shop, tracker))


@only(Jira)
def test_jira_cloud_takes_an_address_and_a_token_and_keys_come_from_branch_names(shop, tracker):
    tracker.authorization = f"Basic {base64.b64encode(b'team@example.invalid:right').decode()}"
    tracker.issue(5, TITLE, BODY)
    task = shop.task("Merge branch 'bugfix/PAY-5-utf-8' into main\n\nRead UTF-8, as in OPS-7", branch=["Mend it"])
    assert curated(shop, tracker, task, user="team@example.invalid").title == TITLE
    assert [path for path, _ in tracker.requests if "/issue/" in path and "PAY-5" not in path] == []


@only(Jira)
def test_comments_are_left_out_when_nothing_says_when_a_squashed_change_began(shop, tracker):
    tracker.issue(5, TITLE, BODY, COMMENTS)
    assert curated(shop, tracker, shop.task("PAY-5: Mend the sign (#9)")).statement == f"{TITLE}\n\n{BODY}"


@only(GitHub)
def test_only_real_issues(shop, tracker):
    tracker.issue(5, TITLE, BODY)
    real, other = closing(shop, tracker), shop.task()
    kept = shop.curate(real, other, tracker=settings(tracker), require_issue=True)
    assert [task.id for task in kept.tasks] == [real.id]
    assert [(one.commit, one.reason) for one in kept.dropped] == [(other.commit, "no_issue")]


@only(GitHub)
def test_no_tracker_is_contacted_unasked_but_the_setting_is_named(shop, tracker):
    tracker.issue(5, TITLE, BODY)
    context = {"remote_url": f"{tracker.url}/team/tally.git"}
    task = closing(shop, tracker)
    assert shop.curate(task, context=context).tasks[0].statement_source == "commit"
    assert not tracker.requests
    assert shop.curate(task, context=context, tracker={"kind": "github"}).tasks[0].statement_source == "issue"
    shop.notices.clear()
    shop.curate(task, context={"remote_url": "git@github.example.invalid:team/tally.git"})
    assert ["tasks.tracker.kind=github" in notice for notice in shop.notices] == [True]


@pytest.mark.parametrize(
    ("address", "site", "project"),
    [
        ("git@github.com:team/tally.git", "https://github.com", "team/tally"),
        ("https://name:secret@git.example.invalid:8443/a/b/c.git/", "https://git.example.invalid:8443", "a/b/c"),
        ("ssh://git@git.example.invalid:2222/team/tally", "https://git.example.invalid", "team/tally"),
        ("/srv/git/tally.git", "", ""),
        ("file:///srv/git/tally.git", "", ""),
        ("C:/code/tally", "", ""),
    ],
)
def test_reading_a_remotes_address(address, site, project):
    assert site_and_project(address) == (site, project)


@pytest.mark.parametrize(
    ("site", "api"),
    [
        ("https://github.com", "https://api.github.com"),
        ("https://team.ghe.com", "https://api.team.ghe.com"),
        ("https://git.example.invalid", "https://git.example.invalid/api/v3"),
        ("https://git.example.invalid/api/v3", "https://git.example.invalid/api/v3"),
    ],
)
def test_where_github_serves_its_api(site, api):
    assert hosted.SERVICES["github"].api_url(site) == api


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"tracker": {"kind": "jira"}}, "needs tasks.tracker.url"),
        ({"tracker": {"project": "team/tally"}}, "Set tasks.tracker.kind"),
        ({"require_issue": True}, "needs issues to read"),
    ],
)
def test_incomplete_settings(shop, given, message):
    with pytest.raises(SetupError, match=message):
        shop.curate(shop.task(), **given)


@only(GitHub)
def test_a_token_typed_in_place_of_its_variable_is_not_repeated(shop, tracker):
    with pytest.raises(SetupError, match="takes a name") as error:
        curated(shop, tracker, shop.task(), token_env="pasted_secret")
    assert "pasted_secret" not in str(error.value)
