"""Issues exported to a file: JSON or CSV from GitHub, GitLab, Jira, or anything with a number, a title and a body."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from runner.errors import SetupError
from runner.storage.files import json_documents
from runner.storage.tables import plain, read_limited, read_table
from runner.tasks.trackers.base import Comment, Issue

LARGEST_MB = 256
# In order of preference: the `id` beside a `number`, `iid` or `key` is the database's own.
KEY = ("key", "issuekey", "number", "issuenumber", "iid", "issueid", "id", "issue")
TITLE = ("title", "summary", "subject")
BODY = ("body", "description", "text")
LABELS = ("issuetype", "type", "labels")
OPEN = ("open", "opened", "reopened", "new", "todo", "backlog", "inprogress")
LATEST_ZONE = timedelta(hours=12)

Fields = dict[str, Any]


class IssueFile:
    """Stands in for a tracker."""

    def __init__(self, path: Path) -> None:
        self.path = path
        text = read_limited(path, LARGEST_MB)
        is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith(("[", "{"))
        self._issues: dict[str, tuple[str, Fields]] = {}
        for place, fields in self._from_json(text) if is_json else self._from_csv(text):
            if "pullrequest" in fields:
                continue
            key = self._key(place, fields)
            earlier_place, earlier = self._issues.setdefault(key, (place, fields))
            if any(_first(earlier, names) != _first(fields, names) for names in (TITLE, BODY)):
                raise SetupError(f"{path}: {earlier_place} and {place} are both {key}. Export one project to a file.")
        if not self._issues:
            raise SetupError(f"{path} holds no issues.")

    def issue(self, key: str) -> Issue | None:
        if key not in self._issues:
            return None
        _, fields = self._issues[key]
        return Issue(
            key=key,
            title=_text(_first(fields, TITLE)).strip(),
            body=_text(_first(fields, BODY)).strip(),
            closed=plain(_text(_first(fields, ("state", "status")))) not in OPEN,
            closed_at=_moment(_first(fields, ("closedat", "resolutiondate"))),
            labels=tuple(_text(label) for name in LABELS for label in _listed(fields.get(name))),
            comments=tuple(filter(None, map(_comment, _listed(_first(fields, ("comments", "comment", "notes")))))),
        )

    def pull_request(self, commit: str) -> None:
        return None

    def _key(self, place: str, fields: Fields) -> str:
        key = _text(_first(fields, KEY)).strip()
        if not _first(fields, TITLE):
            raise SetupError(f"{self.path}, {place}: the issue has no title or summary.")
        # Spreadsheets group digits, add decimals and protect text with a leading apostrophe.
        if number := re.fullmatch(r"['#]?(\d+|\d{1,3}(?:[,.'’\s]\d{3})+)(?:[.,]0{1,2})?", key):  # noqa: RUF001
            return f"#{int(''.join(filter(str.isdecimal, number[1])))}"
        if re.fullmatch(r"[A-Za-z]\w*-\d+", key):
            return key.upper()
        raise SetupError(f"{self.path}, {place}: {key!r} is neither an issue's number nor a key such as PROJ-12.")

    def _from_csv(self, text: str) -> Iterator[tuple[str, Fields]]:
        expected = "the issue's number or key, its title or summary, and its body or description"
        for line, row in read_table(self.path, text, (KEY, TITLE, BODY), expected):
            # Spreadsheets rewrite dates beyond telling day from month, so closing dates are not read.
            cells = {name: cells if name in (*LABELS, "comment") else cells[0] for name, cells in row.items()}
            if len(row) > 1:  # a lone cell is a note or a total under the table
                yield f"line {line}", cells | {"closedat": None, "resolutiondate": None}

    def _from_json(self, text: str) -> Iterator[tuple[str, Fields]]:
        for number, entry in enumerate(_entries(json_documents(self.path, text)), 1):
            if not isinstance(entry, dict):
                raise SetupError(f"{self.path}, entry {number}: expected an issue with a number and a title.")
            nested = entry["fields"] if isinstance(entry.get("fields"), dict) else {}
            yield f"entry {number}", _plain_names(nested | entry)


def _entries(document: Any) -> Iterator[Any]:
    if isinstance(document, dict):
        document = next((document[key] for key in ("issues", "items") if key in document), document)
    if isinstance(document, list):
        for item in document:
            yield from _entries(item)
    else:
        yield document


def _plain_names(entry: Fields) -> Fields:
    return {plain(name): value for name, value in entry.items() if value is not None}


def _first(fields: Fields, names: tuple[str, ...]) -> Any:
    return next((fields[name] for name in names if fields.get(name) not in (None, "")), None)


def _listed(value: Any) -> list[Any]:
    if isinstance(value, dict):
        value = value.get("comments", value.get("nodes", value))
    if isinstance(value, str | dict):
        return [value]
    return value if isinstance(value, list) else []


def _text(value: Any) -> str:
    """Plain text, a named thing such as a label, or a document in Atlassian's format."""
    if not isinstance(value, dict):
        return "" if value is None else str(value)
    kind = value.get("type")
    inside = _text(value.get("name") or value.get("text")) + "".join(map(_text, _listed(value.get("content"))))
    shapes = {"codeBlock": "```\n{}\n```\n\n", "paragraph": "{}\n\n", "heading": "{}\n\n", "listItem": "- {}"}
    return "\n" if kind == "hardBreak" else shapes.get(str(kind), "{}").format(inside)


def _comment(value: Any) -> Comment | None:
    """One without a date that can be read may have been written after the fix, and is left out."""
    if isinstance(value, dict):
        fields = _plain_names(value)
        hidden = _first(fields, ("visibility",)) or fields.get("system") or fields.get("internal")
        when = _first(fields, ("updatedat", "updated", "createdat", "created"))
        body = _first(fields, BODY)
    else:
        when, _, rest = str(value).partition(";")  # Jira's CSV: date;author;text
        hidden = False
        body = rest.partition(";")[2]
    written_at = _moment(when)
    return Comment(body=_text(body).strip(), written_at=written_at) if written_at and not hidden else None


def _moment(value: Any) -> datetime | None:
    """Without a zone, the latest moment that it could mean."""
    for layout in (None, "%d/%b/%y %I:%M %p", "%d/%b/%y %H:%M"):
        with suppress(ValueError, OverflowError):
            moment = datetime.strptime(str(value), layout) if layout else datetime.fromisoformat(str(value))
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC) + LATEST_ZONE
    return None
