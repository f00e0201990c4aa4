"""Finds the names and signatures that the held-out tests use and that only the fix provides."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from runner.tasks.parsing.definitions import Definition, has_private_name
from runner.tasks.parsing.fix import FileEdit, Fix, added_uses
from runner.tasks.parsing.source_file import WORD, is_compound, words

CONSTRUCTORS = ("__init__", "__new__", "constructor")
STUBS = (".pyi", ".d.ts")
DYNAMIC_FAMILIES = ("python", "javascript")
DOTTED_NAME = re.compile(r"[\w.]+")
HYPHENATED_WORD = re.compile(r"[\w-]+")
SWITCH = re.compile(r"(?<!\S)--[a-z][\w-]+")
REST_PARAMETER = re.compile(r"\*\w|\.\.\.")


class NeededName(NamedTuple):
    """A name that the tests use and that the fix brought in or changed."""

    name: str
    path: str
    signature: str = ""  # none for an option, key or attribute, where the name is all there is to say
    place: str = "in"  # what the statement says between the signature and the path
    lines: range = range(0)  # of its signature in the fixed file
    private: bool = False

    @property
    def entry(self) -> str:
        """As the statement lists it."""
        return f"`{self.signature or self.name}`, {self.place} `{self.path}`"


def needed_names(fix: Fix) -> list[NeededName]:
    tests = AddedTests(fix)
    found = [name for edit in fix.sources for name in _needed_definitions(edit, tests)]
    implemented = {name.name for name in found if not name.path.endswith(STUBS)}
    declared = [name for name in found if not (name.path.endswith(STUBS) and name.name in implemented)]
    covered = words(" ".join(name.signature for name in declared))
    undeclared = {name.name: name for name in _undeclared_names(fix, tests) if name.name not in covered}
    return [*declared, *undeclared.values()]


def state(statement: str, needed: list[NeededName]) -> str:
    """The statement with a list of the needed signatures, and of the other needed names that it lacks."""
    mentioned = {*HYPHENATED_WORD.findall(statement), *words(statement)}
    entries = dict.fromkeys(name.entry for name in needed if name.signature or name.name not in mentioned)
    if not entries:
        return statement
    listing = "\n".join(f"- {entry}" for entry in entries)
    return f"{statement}\n\nThe tests for this change rely on these names:\n\n{listing}".lstrip()


class AddedTests:
    """The names in the lines that a fix added to the tests."""

    def __init__(self, fix: Fix) -> None:
        self.fix = fix
        self.uses = added_uses(fix.tests)
        self.members = self.uses.attributes | self.uses.keys
        self.words = words("\n".join(edit.added_skeleton for edit in fix.tests))
        strings = [text for edit in fix.tests for text in edit.added_strings]
        # A string such as "package.module.name" names something to patch or to look up.
        self.quoted = {text.rpartition(".")[2] for text in strings if DOTTED_NAME.fullmatch(text)}
        self.switches = {switch for text in strings for switch in SWITCH.findall(text)}

    @cached_property
    def words_in_files(self) -> set[str]:
        """The words of the changed test files, old lines included."""
        return words("\n".join(edit.after.skeleton for edit in self.fix.tests))

    @cached_property
    def own_names(self) -> set[str]:
        """What the test files define for themselves, unless by importing it."""
        names = set()
        for edit in self.fix.tests:
            for definition in edit.definitions:
                is_key = definition.signature == definition.name and edit.after.family != "python"
                is_import = definition.form == "export" or definition.lines.start in edit.after.import_lines
                if not (definition.owner or is_key or is_import):
                    names.add(definition.name)
        return names - self.uses.attributes

    def can_reach_private_names(self, edit: FileEdit) -> bool:
        if edit.after.family == "rust":
            return any("src/" in test.path and test.added_skeleton.strip() for test in self.fix.tests)
        return edit.after.family != "java"


def _needed_definitions(edit: FileEdit, tests: AddedTests) -> Iterator[NeededName]:
    unchanged = {(old.owner, old.signature) for old in edit.old_definitions}
    changed = [new for new in edit.definitions if (new.owner, new.signature) not in unchanged]
    unseen = tests.fix.new_to_snapshot({new.name for new in changed} & (tests.words | tests.quoted))
    functions = {new.name for new in changed if new.form == "function"}
    for definition in changed:
        if definition.form == "value" and definition.signature in functions:  # `name: name` among a module's exports
            continue
        if definition.overrides or not (definition.public or tests.can_reach_private_names(edit)):
            continue
        earlier = [old for old in edit.old_definitions if (old.owner, old.name) == (definition.owner, definition.name)]
        if earlier:
            is_needed = _needs_change(definition, earlier, edit, tests)
        else:
            is_needed = _needs_new(definition, definition.name in unseen, edit, tests)
        if is_needed:
            place = _place(definition, changed=bool(earlier))
            private = not definition.public
            yield NeededName(definition.name, edit.path, definition.signature, place, definition.lines, private)


def _place(definition: Definition, changed: bool) -> str:
    if definition.form == "export":
        return "exported from"
    place = f"in `{definition.owner}` in" if definition.owner else "in"
    return f"changed, {place}" if changed else place


def _needs_new(definition: Definition, unseen: bool, edit: FileEdit, tests: AddedTests) -> bool:
    """Whether the tests use a new definition. `unseen` says that they use its name, which the snapshot lacks."""
    name, owner = definition.name, definition.owner
    if name in CONSTRUCTORS or name == owner:
        return tests.uses.most_arguments[owner] > 0 and owner not in tests.fix.old_words
    if not owner:
        used = name in tests.words or (name in tests.quoted and is_compound(name))
        # A new constant called `text` is not what a test means by its own variable `text`.
        distinctive = unseen or definition.form != "value" or is_compound(name) or name in tests.uses.attributes
        return used and distinctive and name not in tests.own_names and not definition.signature.startswith("impl")
    if name.endswith("__"):
        return False
    if unseen:
        return True
    if name not in tests.members or owner not in tests.words_in_files:
        return False
    # A name that the file already had is an override, which callers reach without knowing of it.
    return edit.after.family not in DYNAMIC_FAMILIES or name not in words(edit.before.skeleton)


def _needs_change(definition: Definition, earlier: list[Definition], edit: FileEdit, tests: AddedTests) -> bool:
    """Whether the tests depend on what changed in a signature."""
    called = definition.owner if definition.name in CONSTRUCTORS else definition.name
    arguments = tests.uses.most_arguments[called]
    if edit.after.family not in DYNAMIC_FAMILIES:
        if definition.form == "function":
            return called in tests.words and (arguments > 0 or not definition.parameters)
        return definition.form == "value" and called in tests.members
    names = _parameter_names([definition])
    old_names = _parameter_names(earlier)
    passes_new_keyword = edit.after.family == "python" and not tests.uses.keys.isdisjoint(names - old_names)
    # A keyword may reach a constructor or a public function through a wrapper that the tests call instead.
    if passes_new_keyword and (definition.public or called in tests.words):
        return True
    return len(old_names) < arguments <= len(names) and not REST_PARAMETER.search(definition.signature)


def _parameter_names(definitions: Iterable[Definition]) -> set[str]:
    first_words = (WORD.search(parameter) for definition in definitions for parameter in definition.parameters)
    return {word[0] for word in first_words if word} - {"self", "cls"}


def _undeclared_names(fix: Fix, tests: AddedTests) -> Iterator[NeededName]:
    """Attributes, options, keys and command-line switches, which no declaration announces."""
    used = tests.members | tests.quoted
    for edit in fix.sources:
        if not edit.after.language:
            continue
        uses = added_uses([edit])
        attributes = uses.state & used
        if edit.after.family == "javascript":
            attributes |= uses.properties & tests.members
        strings = set(edit.added_strings)
        keys = {text for text in strings & used if is_compound(text)}
        switches = {switch for switch in tests.switches if switch in strings or switch.removeprefix("--") in strings}
        for name in sorted((attributes - fix.old_words) | fix.new_to_snapshot(keys | switches)):
            yield NeededName(name, edit.path, private=has_private_name(name))
