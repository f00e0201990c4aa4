"""Finds sentences that say how the fix was made. Commit messages and pull requests are written after the fact."""

import re
from functools import cached_property

from runner.tasks.parsing.fix import Fix
from runner.tasks.parsing.source_file import is_compound, words

INSTRUCTION = re.compile(
    r"(?i)\W*(?:[\w.]+(?: [\w.]+\(\))?: +)?(?:(?:we|i|this (?:commit|pr|patch|change)) )?(?:now |simply |just )?"
    r"(?:us(?:e[sd]?|ing)|cop(?:y|ies)|replac\w+|extract\w*|wraps?|moved?s?|calls?|checks?|guards?|rewr[io]te\w*|"
    r"switch\w*|swap\w*|changed?s?|cast|cache|store|track|hoist|inline|thread|refactor\w*|optimi[sz]e\w*|"
    r"fix(?:ed)? (?:\w+ ){0,2}by|the fix|solution)\b"
)
# Indented and fenced lines are examples; a sentence ends at its full stop, a blank line or the next bullet.
EXAMPLE_OR_SENTENCE = re.compile(
    r"(?ms)^(?:```.*?^```|(?: {4}|\t)[^\n]*)|(?P<sentence>(?:^ {0,3}[-*] )?(?=\S)(?:`[^`\n]*`|.)+?"
    r"(?:(?<!e\.g)(?<!i\.e)[.!?](?= +[A-Z`]|[ \t]*$) *|(?=\n[ \t]*(?:\n|[-*] |```)|\Z)))"
)
CODE_IN_PROSE = re.compile(r"`[^`\n]+`|\b\w++(?:\.\w{2,}|\()")
TEMPLATE_FIELD = re.compile(r"\{[^{}\n]*\}")
EXTRA_BLANK_LINES = re.compile(r"\n{3,}")


class DescriptionFilter:
    """Finds and cuts the sentences of a statement that name a fix's inner workings."""

    def __init__(self, fix: Fix) -> None:
        self.fix = fix

    def found_in(self, statement: str) -> list[str]:
        """The inner names that the statement gives away."""
        return sorted({name for part in EXAMPLE_OR_SENTENCE.finditer(statement) for name in self._given_away(part)})

    def cut(self, statement: str) -> str:
        """The title stays, whatever it says."""
        title, newline, body = statement.partition("\n")
        kept = EXAMPLE_OR_SENTENCE.sub(lambda part: "" if self._given_away(part) else part[0], body)
        if kept == body:
            return statement
        return EXTRA_BLANK_LINES.sub("\n\n", title + newline + kept).rstrip()

    @cached_property
    def _inner_names(self) -> set[str]:
        """The words of the added code that neither a public signature nor the added tests have."""
        added = set()
        visible = set()
        for edit in self.fix.sources:
            template_fields = TEMPLATE_FIELD.findall("\n".join(edit.added_strings))
            added |= words(" ".join([edit.added_skeleton, *template_fields]))
            for definition in edit.definitions:
                if definition.public:
                    visible |= {definition.name, *words(" ".join(definition.parameters))}
        for edit in self.fix.tests:
            visible |= words("\n".join(edit.added(edit.after.code)))
        return added - visible

    def _given_away(self, part: re.Match[str]) -> set[str]:
        """Inner names that the fix brought in; or, in a sentence that says what to do, any that it used."""
        sentence = part["sentence"]
        if not sentence:
            return set()
        code = words(" ".join(CODE_IN_PROSE.findall(sentence)))
        named = {word for word in words(sentence) if word in code or is_compound(word)} & self._inner_names
        if INSTRUCTION.match(sentence):
            return named
        return self.fix.new_to_snapshot(named - self.fix.old_words)
