"""Lists what a file defines outside of function bodies, with signatures and without bodies or values."""

import re
from dataclasses import dataclass
from typing import Literal

from runner.tasks.parsing.source_file import Source, closing, items

Form = Literal["type", "function", "value", "export"]
NAME = r"(?P<name>[^\W\d][\w$]*)"
JAVA_MODIFIERS = r"(?:(?:public|protected|private|internal|static|final|abstract|sealed|default|synchronized) )*"
JAVA_TYPE = r"[\w.]+(?:<[^=(){};\n]*>)?(?:\[\])*"
JS_EXPORT = r"(?:export )?(?:default )?(?:declare )?"
JS_VARIABLE = rf"{JS_EXPORT}(?:const |let |var |(?:module\.)?exports\.|\w+\.prototype\.)"
JS_MODIFIERS = r"(?:(?:public|protected|private|static|readonly|async|get|set) )*"
RUST_PUB = r"(?:pub(?:\([^)\n]*\))? )?"
# Tried in order at the start of each line. A function's pattern ends before its parameters.
PATTERNS: dict[str, tuple[tuple[Form, str], ...]] = {
    "python": (
        ("type", rf"class {NAME}"),
        ("function", rf"(?:async )?def {NAME}"),
        ("export", r"from \S+ import "),
        ("value", rf"(?!(?:else|try|finally|except)\b){NAME}(?= *(?::|=(?!=)))"),
    ),
    "javascript": (
        ("type", rf"{JS_EXPORT}(?:abstract |const )?(?:class|interface|enum|namespace) {NAME}"),
        ("function", rf"{JS_EXPORT}(?:async )?function\*? {NAME}"),
        ("function", rf"{JS_VARIABLE}{NAME} = (?:async )?(?:function\b[\w ]*|(?=\([^()]*\)[^=;\n]*=>))"),
        ("function", r"(?:module\.exports =|export default) (?:async )?(?P<name>function) ?(?=\()"),
        ("export", r"export (?:type )?(?=\{)"),
        ("value", rf"(?:{JS_VARIABLE}|{JS_EXPORT}type ){NAME}"),
        ("function", rf"{JS_MODIFIERS}(?!(?:if|for|while|switch|catch|return|function)\b){NAME}(?=\(.*\{{$|\($)"),
        ("value", rf"{JS_MODIFIERS}{NAME}(?=\??:| = |,$)"),
    ),
    "go": (
        ("type", rf"type {NAME}"),
        ("function", rf"func (?:\(\w* ?\*?(?P<owner>\w+)[^)]*\) )?{NAME}"),
        ("function", rf"(?<=\t){NAME}(?=\()"),
        ("value", rf"(?:(?:var|const) |(?<=\t)){NAME}"),
    ),
    "rust": (
        ("type", rf"{RUST_PUB}(?:struct|enum|trait|union|mod) {NAME}"),
        ("type", rf"(?:unsafe )?impl\b(?:<.*?>)? (?:.* for )?&?{NAME}"),
        ("function", rf"{RUST_PUB}(?:(?:const|async|unsafe) )*fn {NAME}"),
        ("export", r"pub use "),
        ("value", rf"{RUST_PUB}(?:(?:const|static|type) {NAME})"),
        ("value", rf"macro_rules! {NAME}"),
        ("value", rf"{RUST_PUB}{NAME}(?=: |,|\(| \{{| =|$)"),
    ),
    "java": (
        ("type", rf"{JAVA_MODIFIERS}(?:data )?(?:class|@?interface|enum|record|struct|object) {NAME}"),
        ("function", rf"{JAVA_MODIFIERS}(?:<[^(\n]*> )?(?!return |new )(?:{JAVA_TYPE} )?{NAME}(?= ?\()"),
        ("value", rf"{JAVA_MODIFIERS}(?!import |package )(?:{JAVA_TYPE} )?{NAME}(?= ?[=;,]|$)"),
    ),
}


@dataclass(frozen=True)
class Definition:
    form: Form
    name: str
    owner: str  # the class, struct or object that holds it
    signature: str
    parameters: tuple[str, ...]
    lines: range  # of the signature, counted from 0
    overrides: bool = False  # it says that it implements something declared elsewhere
    public: bool = True


def definitions(source: Source) -> list[Definition]:
    """Nesting is read from indentation, which formatted code in every language keeps."""
    patterns = [(form, re.compile(pattern, re.M)) for form, pattern in PATTERNS.get(source.language or "", ())]
    found: list[Definition] = []
    enclosing: list[tuple[int, Definition]] = []
    skeleton, resume = source.skeleton, 0
    for line in re.finditer(r"(?m)^([ \t]*)[^\s)}\]{]", skeleton):
        start, indent = line.end() - 1, len(line[1])
        if start < resume:
            continue
        while enclosing and enclosing[-1][0] >= indent:
            enclosing.pop()
        parent = enclosing[-1][1] if enclosing else None
        if parent and (parent.form == "function" or (parent.form == "value" and source.language != "javascript")):
            continue
        for form, pattern in patterns:
            if match := pattern.match(skeleton, start):
                resume = _signature_end(source, form, match)
                new = _read(source, form, match, resume, parent)
                found += new
                enclosing += [(indent, definition) for definition in new[:1]]
                break
    return found


def _signature_end(source: Source, form: Form, match: re.Match[str]) -> int:
    """Brackets are stepped over; the signature ends where a body, a value or the line does."""
    stops = {"export": r"[;\n]", "value": r"[={;\n]|,$"}.get(form, r"[{;\n]|=>")
    if source.language == "python" and form in ("type", "function"):
        stops = "[:\n]"
    next_mark = re.compile(rf"(?P<stop>{stops}|\Z)|[(\[{{]", re.M)
    offset = match.end()
    while (mark := next_mark.search(source.skeleton, offset)) and mark["stop"] is None:
        offset = closing(source.skeleton, mark.start())
    return mark.start() if mark else offset


def _read(source: Source, form: Form, match: re.Match[str], end: int, parent: Definition | None) -> list[Definition]:
    start = match.start()
    first = source.skeleton.count("\n", 0, start)
    lines = range(first, first + source.skeleton.count("\n", start, end) + 1)
    if form == "export":
        if source.language == "python" and not source.path.endswith(("__init__.py", "__init__.pyi")):
            return []
        names = re.findall(r"(\w+)\s*(?:[,})]|\Z)", source.skeleton[match.end() : end])
        return [Definition(form, name, "", name, (), lines) for name in names]
    signature = re.sub(r"(?<=[(\[]) |,? (?=[)\]])", "", " ".join(source.code[start:end].split()))
    if (
        form == "value"
        and source.language == "javascript"
        and match[0] == match["name"]
        and not (parent and parent.form == "type")
    ):
        signature = match["name"]  # what follows an object's key is its value, not its type
    opening = source.skeleton.find("(", match.end(), end)
    parameters = items(source.skeleton, opening) if form == "function" and opening >= 0 else []
    owner = match.groupdict().get("owner") or (parent.name if parent else "")
    overrides = source.skeleton[max(0, start - 200) : start].rstrip().lower().endswith("@override") or bool(
        parent and re.match(r"impl\b.* for ", parent.signature)
    )
    public = _is_public(source.language, match["name"], signature, parent) and (not parent or parent.public)
    return [Definition(form, match["name"], owner, signature, tuple(parameters), lines, overrides, public)]


def _is_public(language: str | None, name: str, signature: str, parent: Definition | None) -> bool:
    if language == "go":
        return name[0].isupper()
    if language == "rust":
        return signature.startswith(("pub ", "impl", "macro_rules")) or bool(
            parent and re.search(r"\b(?:enum|trait|for) ", parent.signature)
        )
    return not re.match(r"_(?!.*__$)", name) and not re.search(r"\bprivate ", signature)
