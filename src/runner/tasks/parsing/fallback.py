"""Finds definitions and uses of names by pattern, in the languages that ownbench has no grammar for."""

import re

from runner.tasks.parsing.definitions import Definition, Form, is_marked_override, is_public, signature_at
from runner.tasks.parsing.source_file import SourceFile
from runner.tasks.parsing.uses import STATE_HOLDERS, NameUses

NAME = r"(?P<name>[^\W\d][\w$]*)"
MODIFIERS = r"(?:(?:public|protected|private|internal|static|final|abstract|sealed|default|synchronized) )*"
TYPE = r"[\w.]+(?:<[^=(){};\n]*>)?(?:\[\])*"
# Tried in order at the start of each line. A function's pattern ends before its parameters.
DECLARATIONS: dict[str | None, dict[Form, re.Pattern[str]]] = {
    "java": {
        "type": re.compile(rf"{MODIFIERS}(?:data )?(?:class|@?interface|enum|record|struct|object) {NAME}"),
        "function": re.compile(rf"{MODIFIERS}(?:<[^(\n]*> )?(?!return |new )(?:{TYPE} )?{NAME}(?= ?\()"),
        "value": re.compile(rf"{MODIFIERS}(?!import |package )(?:{TYPE} )?{NAME}(?= ?[=;,]|$)", re.M),
    },
    "javascript": {  # PHP
        "type": re.compile(rf"(?:abstract )?(?:class|interface|enum|namespace) {NAME}"),
        "function": re.compile(rf"function {NAME}"),
        "value": re.compile(rf"const {NAME}"),
    },
}
INDENT = re.compile(r"^[ \t]*(?=[^\s)}\]{])", re.M)
END_OF_HEADER = re.compile(r"(?P<end>[{;\n]|=>|\Z)|[(\[]")
END_OF_VARIABLE = re.compile(r"(?P<end>[={;\n]|,$|\Z)|[(\[]", re.M)
BRACKET = re.compile(r"[()\[\]{}]")
INNERMOST_BRACKETS = re.compile(r"[(\[{][^()\[\]{}]*[)\]}]")
ATTRIBUTE = re.compile(r"(?:\.|::)\s*(\w+)")
STATE = re.compile(rf"\b(?:{'|'.join(STATE_HOLDERS)})\??\.(\w+)")
KEY = re.compile(r"(?:^|[(,{])[ \t]*+(\w+) *(?::(?![:=])|=(?!=))", re.M)
CALL = re.compile(r"\b(\w++)\(")


def match_definitions(source: SourceFile) -> list[Definition]:
    """Nesting is read from indentation, which formatted code keeps."""
    found: list[Definition] = []
    enclosing: list[tuple[int, Definition]] = []
    for indent in INDENT.finditer(source.skeleton):
        if found and source.line_at(indent.end()) in found[-1].lines:
            continue
        depth = len(indent[0])
        while enclosing and enclosing[-1][0] >= depth:
            enclosing.pop()
        parent = enclosing[-1][1] if enclosing else None
        if parent and parent.form != "type":
            continue
        for form, pattern in DECLARATIONS.get(source.family, {}).items():
            if match := pattern.match(source.skeleton, indent.end()):
                found.append(_definition(source, form, match, parent))
                enclosing.append((depth, found[-1]))
                break
    return found


def match_uses(skeleton: str, uses: NameUses) -> None:
    """Add the uses in some lines of a skeleton."""
    uses.attributes.update(ATTRIBUTE.findall(skeleton))
    uses.state.update(STATE.findall(skeleton))
    uses.keys.update(KEY.findall(skeleton))
    for call in CALL.finditer(skeleton):
        uses.add_call(call[1], len(_items(skeleton, call.end() - 1)))


def _definition(source: SourceFile, form: Form, match: re.Match[str], parent: Definition | None) -> Definition:
    end = match.end()
    marks = END_OF_VARIABLE if form == "value" else END_OF_HEADER
    while (mark := marks.search(source.skeleton, end)) and mark["end"] is None:
        end = _past_brackets(source.skeleton, mark.start())
    span = range(match.start(), mark.start() if mark else end)
    signature = signature_at(source, span)
    opening = source.skeleton.find("(", match.end(), span.stop)
    return Definition(
        form=form,
        name=match["name"],
        signature=signature,
        lines=source.lines_of(span),
        owner=parent.name if parent else "",
        parameters=_items(source.skeleton, opening) if form == "function" and opening >= 0 else (),
        overrides=is_marked_override(source, span.start),
        public=is_public(source, match["name"], signature, parent),
    )


def _past_brackets(skeleton: str, opening: int) -> int:
    depth = 0
    for bracket in BRACKET.finditer(skeleton, opening):
        depth += 1 if bracket[0] in "([{" else -1
        if not depth:
            return bracket.end()
    return len(skeleton)


def _items(skeleton: str, opening: int) -> tuple[str, ...]:
    """The arguments or parameters in the brackets that open there, without what nested brackets hold."""
    inside = skeleton[opening + 1 : _past_brackets(skeleton, opening) - 1]
    while INNERMOST_BRACKETS.search(inside):
        inside = INNERMOST_BRACKETS.sub("_", inside)
    return tuple(item.strip() for item in inside.split(",") if item.strip())
