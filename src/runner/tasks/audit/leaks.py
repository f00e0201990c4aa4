"""Finds the fix in a statement, and cuts it: its lines, patches of its files, its hash and links to it."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from runner.tasks.audit.names import Needed
from runner.tasks.parsing.fix import Fix

CUT = "[…]"
RUN = 5  # tokens in a row that make a quotation rather than a coincidence
TOKEN = re.compile(r"\w+|[^\w\s]")
OPERATORS = frozenset("()[]{}=<>+*/%&|!")
FENCED = re.compile(r"(?ms)^[ \t]*(?:```|~~~|\{code\b|\{noformat).*?(?:^[ \t]*(?:```|~~~|\{code\}|\{noformat\})|\Z)")
BARE_PATCH = re.compile(
    r"(?m)^(?:diff --git .*\n(?:\w.*\n){0,4}?)?--- .*\n\+\+\+ .*\n@@.*(?:\n[-+@ \\].*|\n(?=\n[-+@ ]))*"
)
CHANGE_ADDRESS = r"https?://[^\s)>\]]*/(?:pulls?|pull-requests|pullrequest|merge_requests|commits?|compare)/[^\s)>\]]*"
LINK_TO_CHANGE = re.compile(rf"\[[^\]\n]{{0,200}}\]\({CHANGE_ADDRESS}\)|<?{CHANGE_ADDRESS}(?<![.,])>?")
HASH = re.compile(r"\b[0-9a-f]{7,64}\b")

Run = tuple[str, ...]


def tokens(text: str) -> Run:
    return tuple(TOKEN.findall(text.replace("'", '"')))


def runs(some: Run) -> Iterator[Run]:
    return (some[start : start + RUN] for start in range(len(some) - RUN + 1))


class Leaks:
    """Code counts as the fix only if neither the snapshot's files nor the tests have it too."""

    def __init__(self, fix: Fix, needed: Sequence[Needed]) -> None:
        self.fix = fix
        self.written: set[Run] = set()
        self.telling: set[Run] = set()
        for edit in fix.sources:
            stated = {number for name in needed if name.path == edit.path for number in name.lines}
            code, skeleton = edit.after.code.split("\n"), edit.after.skeleton.split("\n")
            for hunk in edit.hunks:
                numbers = [number for number in hunk.added if number not in stated]
                self.written |= set(runs(tokens("\n".join(code[number] for number in numbers))))
                for number in numbers:
                    self.telling |= _telling_parts(code[number], skeleton[number], edit.after.language is not None)
        known = "\n".join([*(edit.before.text for edit in fix.sources), *(edit.after.text for edit in fix.tests)])
        self.known = f" {' '.join(tokens(known))} "

    def found_in(self, statement: str) -> bool:
        return self._without_code(statement) != statement

    def cut(self, statement: str, pull_requests: Sequence[str] = ()) -> str:
        statement = LINK_TO_CHANGE.sub(CUT, self._without_code(statement))
        for reference in pull_requests:
            statement = re.sub(rf"(?<![\w\"'`]){re.escape(reference)}\b", CUT, statement)
        commits = self._commits(HASH.findall(statement))
        return HASH.sub(lambda found: CUT if found[0] in commits else found[0], statement)

    def _commits(self, names: Sequence[str]) -> set[str]:
        """Any commit of the repository: the agent has no history, and the fix's branch had hashes of its own."""
        if not names:
            return set()
        kinds = self.fix.store.text("cat-file", "--batch-check=%(objecttype)", stdin="\n".join(names).encode())
        own = self.fix.files.commit or ""
        pairs = zip(names, kinds.split("\n"), strict=True)
        return {name for name, kind in pairs if kind == "commit" or own.startswith(name)}

    def _without_code(self, statement: str) -> str:
        statement = BARE_PATCH.sub(self._block, FENCED.sub(self._block, statement))
        return "\n".join(self._line(line) for line in statement.split("\n"))

    def _block(self, block: re.Match[str]) -> str:
        """A block that is mostly the fix goes whole, and so does any patch of its code: that is somebody's answer."""
        lines = [line for line in block[0].split("\n") if re.search(r"\w", line) and not FENCED.match(line)]
        quoted = sum(self._line(line) != line for line in lines)
        removed = [line[1:].strip() for line in lines if re.match(r"-(?!--)", line) and len(tokens(line)) > 3]
        is_patch = re.search(r"(?m)^\+(?!\+\+)", block[0]) and any(
            re.search(rf"(?m)^\+\+\+ .*{re.escape(edit.path)}", block[0])
            or any(line in edit.before.code for line in removed)
            for edit in self.fix.sources
        )
        return CUT if is_patch or (quoted and quoted * 3 >= len(lines)) else block[0]

    def _line(self, line: str) -> str:
        if self._gives_away(tokens(re.sub(r"^\s*(?:[-+*>]+ ?)?", "", line))):
            return CUT
        line = re.sub(r"(?<!`)`++([^`]+)`+", lambda span: CUT if self._quotes(tokens(span[1])) else span[0], line)
        places = list(TOKEN.finditer(line))
        here = list(runs(tokens(line)))
        stretches = [list(at) for inside, at in groupby(range(len(here)), lambda n: here[n] in self.written) if inside]
        for stretch in reversed(stretches):
            if any(self._gives_away(here[start]) for start in stretch):
                line = line[: places[stretch[0]].start()] + CUT + line[places[stretch[-1] + RUN - 1].end() :]
        return line

    def _quotes(self, span: Run) -> bool:
        return self._gives_away(span) or any(self._gives_away(run) for run in runs(span))

    def _gives_away(self, part: Run) -> bool:
        return part in self.telling and f" {' '.join(part)} " not in self.known


def _telling_parts(code: str, skeleton: str, is_code: bool) -> set[Run]:
    """A line, and its runs of tokens, where they are code: the words of a message may well be stated."""
    whole = tokens(code)
    places = TOKEN.finditer(code)
    operators = [place[0] in OPERATORS and skeleton[place.start()] != " " for place in places]
    parts = {run for start, run in enumerate(runs(whole)) if is_code and any(operators[start : start + RUN])}
    if len(tokens(skeleton)) >= 3 and re.search(r"\w", skeleton):
        parts.add(whole)
    return {part for part in parts if sum(token[0].isalnum() or token[0] == "_" for token in part) >= 2}
