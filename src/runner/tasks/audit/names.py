"""Finds the names and signatures that the held-out tests use and that only the fix provides."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from runner.tasks.parsing.definitions import Definition, definitions
from runner.tasks.parsing.fix import FileEdit, Fix
from runner.tasks.parsing.source_file import is_compound, items, words

CONSTRUCTORS = ("__init__", "__new__", "constructor")
STUBS = (".pyi", ".d.ts")
HOLDERS = r"\b(?:self|this|cls|opts|options|config|settings)\??\.(\w+)"


class Needed(NamedTuple):
    name: str
    path: str
    entry: str  # as the statement lists it
    lines: range = range(0)  # of its signature in the fixed file
    defined: bool = True  # false for a bare option, key or attribute, where the name is all there is to say
    private: bool = False


def needed_names(fix: Fix) -> list[Needed]:
    use = Use(fix)
    found = [name for edit in fix.sources for name in _from_definitions(edit, use)]
    implemented = {name.name for name in found if not name.path.endswith(STUBS)}
    needed = [name for name in found if not (name.path.endswith(STUBS) and name.name in implemented)]
    covered = {word for name in needed for word in words(name.entry.partition("`, ")[0])}
    return [*needed, *{name.name: name for name in _bare_names(fix, use) if name.name not in covered}.values()]


def state(statement: str, needed: list[Needed]) -> str:
    mentioned = set(re.findall(r"[\w-]+", statement)) | words(statement)
    entries = dict.fromkeys(name.entry for name in needed if name.defined or name.name not in mentioned)
    if not entries:
        return statement
    listing = "\n".join(f"- {entry}" for entry in entries)
    return f"{statement}\n\nThe tests for this change rely on these names:\n\n{listing}".lstrip()


class Use:
    """How the lines that the fix added to the tests use names."""

    def __init__(self, fix: Fix) -> None:
        self.fix = fix
        self.skeleton = "\n".join(line for edit in fix.tests for line in edit.added(edit.after.skeleton))
        # A string such as "package.module.name" names something to patch or to look up.
        strings = [text for edit in fix.tests for text in edit.added_strings()]
        self.quoted = {text.rpartition(".")[2] for text in strings if re.fullmatch(r"[\w.]+", text)}
        self.switches = {switch for text in strings for switch in re.findall(r"(?<!\S)--[a-z][\w-]+", text)}
        self.bare = words(self.skeleton)
        self.attributes = set(re.findall(r"(?:\.|::)\s*(\w+)", self.skeleton))
        self.keys = set(re.findall(r"(?:^|[(,{])[ \t]*+(\w+) *(?::(?![:=])|=(?!=))", self.skeleton, re.M))

    @cached_property
    def anywhere(self) -> set[str]:
        return words("\n".join(edit.after.skeleton for edit in self.fix.tests))

    @cached_property
    def own(self) -> set[str]:
        """What the test files define for themselves, unless by importing it."""
        imported = {word for line in self.skeleton.split("\n") if "require(" in line for word in words(line)}
        found = (
            one
            for edit in self.fix.tests
            for one in definitions(edit.after)
            if one.signature != one.name or edit.after.language == "python"  # else a line of a long import
        )
        return {one.name for one in found if not one.owner and one.form != "export"} - imported - self.attributes

    def reaches_private(self, edit: FileEdit) -> bool:
        if edit.after.language == "rust":
            return any("src/" in test.path and "".join(test.added(test.after.code)).strip() for test in self.fix.tests)
        return edit.after.language != "java"

    def most_arguments(self, name: str) -> int:
        calls = re.finditer(rf"\b{re.escape(name)}\(", self.skeleton)
        return max((len(items(self.skeleton, call.end() - 1)) for call in calls), default=0)


def _from_definitions(edit: FileEdit, use: Use) -> Iterator[Needed]:
    old, now = definitions(edit.before), definitions(edit.after)
    signatures = {(one.owner, one.signature) for one in old}
    changed = [one for one in now if (one.owner, one.signature) not in signatures]
    unseen = use.fix.new_to_snapshot({one.name for one in changed} & (use.bare | use.quoted))
    functions = {one.name for one in changed if one.form == "function"}
    for one in changed:
        if one.form == "value" and one.signature in functions:  # `name: name` among a module's exports
            continue
        if one.overrides or not (one.public or use.reaches_private(edit)):
            continue
        earlier = [other for other in old if (other.owner, other.name) == (one.owner, one.name)]
        if _needs_change(one, earlier, edit, use) if earlier else _needs_new(one, one.name in unseen, edit, use):
            where = f"`{one.owner}` in `{edit.path}`" if one.owner else f"`{edit.path}`"
            verb = "exported from" if one.form == "export" else "changed, in" if earlier else "in"
            yield Needed(one.name, edit.path, f"`{one.signature}`, {verb} {where}", one.lines, private=not one.public)


def _needs_new(one: Definition, unseen: bool, edit: FileEdit, use: Use) -> bool:
    if one.name in CONSTRUCTORS or one.name == one.owner:
        return one.owner not in use.fix.old_words and use.most_arguments(one.owner) > 0
    if not one.owner:
        used = one.name in use.bare or (one.name in use.quoted and is_compound(one.name))
        # A new constant called `text` is not what a test means by its own variable `text`.
        telling = unseen or one.form != "value" or is_compound(one.name) or one.name in use.attributes
        return used and telling and one.name not in use.own and not one.signature.startswith("impl")
    if one.name not in use.attributes | use.keys and not (unseen and one.name in use.bare | use.quoted):
        return False
    if one.name.endswith("__"):
        return False
    if edit.after.language in ("python", "javascript"):
        # A name that the file already had is an override, which callers reach without knowing of it.
        return unseen or (one.owner in use.anywhere and one.name not in words(edit.before.skeleton))
    return unseen or one.owner in use.anywhere


def _needs_change(one: Definition, earlier: list[Definition], edit: FileEdit, use: Use) -> bool:
    called = one.owner if one.name in CONSTRUCTORS else one.name
    if edit.after.language not in ("python", "javascript"):
        if one.form != "function":
            return one.form == "value" and called in use.attributes | use.keys
        return called in use.bare and (not one.parameters or use.most_arguments(called) > 0)
    names, old_names = _parameter_names([one]), _parameter_names(earlier)
    # A keyword may reach a constructor or a public function through a wrapper that the tests call instead.
    if edit.after.language == "python" and (names - old_names) & use.keys and (one.public or called in use.bare):
        return True
    return len(names) >= use.most_arguments(called) > len(old_names) and not re.search(r"\*\w|\.\.\.", one.signature)


def _parameter_names(some: list[Definition]) -> set[str]:
    names = (re.match(r"[*.]*(\w*)", parameter) for one in some for parameter in one.parameters)
    return {name[1] for name in names if name} - {"", "self", "cls"}


def _bare_names(fix: Fix, use: Use) -> Iterator[Needed]:
    """Attributes, options, keys and command-line switches, which no declaration announces."""
    for edit in fix.sources:
        if not edit.after.language:
            continue
        code = "\n".join(edit.added(edit.after.skeleton))
        held = set(re.findall(HOLDERS, code)) & (use.attributes | use.keys | use.quoted) - fix.old_words
        if edit.after.language == "javascript":
            held |= set(re.findall(r"(?m)^[ \t]*(\w+): ", code)) & (use.attributes | use.keys) - fix.old_words
        strings = set(edit.added_strings())
        keys = {text for text in strings if is_compound(text)} & (use.quoted | use.keys | use.attributes)
        switches = {switch for switch in use.switches if {switch, switch[2:]} & strings}
        for name in sorted(held | fix.new_to_snapshot(keys | switches)):
            yield Needed(
                name,
                edit.path,
                f"`{name}`, in `{edit.path}`",
                defined=False,
                private=bool(re.match(r"_(?!.*__$)", name)),
            )
