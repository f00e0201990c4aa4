"""Finds sentences that say how the fix was made. Commit messages and pull requests are written after the fact."""

import re

from runner.tasks.parsing.definitions import definitions
from runner.tasks.parsing.fix import Fix
from runner.tasks.parsing.source_file import is_compound, words

HOW = re.compile(
    r"(?i)\W*(?:[\w.]+(?: [\w.]+\(\))?: +)?(?:(?:we|i|this (?:commit|pr|patch|change)) )?(?:now |simply |just )?"
    r"(?:us(?:e[sd]?|ing)|cop(?:y|ies)|replac\w+|extract\w*|wraps?|moved?s?|calls?|checks?|guards?|rewr[io]te\w*|"
    r"switch\w*|swap\w*|changed?s?|cast|cache|store|track|hoist|inline|thread|refactor\w*|optimi[sz]e\w*|"
    r"fix(?:ed)? (?:\w+ ){0,2}by|the fix|solution)\b"
)
# Indented and fenced lines are examples; a sentence ends at its full stop, a blank line or the next bullet.
SENTENCE = re.compile(
    r"(?ms)^(?:```.*?^```|(?: {4}|\t)[^\n]*)|(?P<prose>(?:^ {0,3}[-*] )?(?=\S)(?:`[^`\n]*`|.)+?"
    r"(?:(?<!e\.g)(?<!i\.e)[.!?](?= +[A-Z`]|[ \t]*$) *|(?=\n[ \t]*(?:\n|[-*] |```)|\Z)))"
)


class FixDescriptions:
    def __init__(self, fix: Fix) -> None:
        self.fix = fix
        added = words("\n".join(line for edit in fix.sources for line in edit.added(edit.after.skeleton)))
        strings = "\n".join(text for edit in fix.sources for text in edit.added_strings())
        added |= words(" ".join(re.findall(r"\{[^{}\n]*\}", strings)))  # code inside a template
        public = {
            word
            for edit in fix.sources
            for one in definitions(edit.after)
            if one.public
            for word in (one.name, *(name for parameter in one.parameters for name in words(parameter)))
        }
        self.inner = added - public - words(fix.added_test_code)

    def found_in(self, statement: str) -> list[str]:
        sentences = (found["prose"] for found in SENTENCE.finditer(statement))
        return sorted({name for sentence in sentences if sentence for name in self._given_away(sentence)})

    def cut(self, statement: str) -> str:
        """The title stays, whatever it says."""
        title, gap, body = statement.partition("\n")
        rest = SENTENCE.sub(lambda found: "" if found["prose"] and self._given_away(found[0]) else found[0], body)
        return statement if rest == body else re.sub(r"\n{3,}", "\n\n", title + gap + rest).rstrip()

    def _given_away(self, sentence: str) -> set[str]:
        """Inner names that the fix brought in; or, in a sentence that gives orders, any that it used."""
        code = words(" ".join(re.findall(r"`[^`\n]+`|\b\w++(?:\.\w{2,}|\()", sentence)))
        named = {word for word in words(sentence) if word in code or is_compound(word)} & self.inner
        return named if HOW.match(sentence) else self.fix.new_to_snapshot(named - self.fix.old_words)
