"""What a file defines outside of function bodies: signatures, without bodies or values."""

import re
from dataclasses import dataclass
from typing import Literal

from runner.tasks.parsing.source_file import SourceFile

Form = Literal["type", "function", "value", "export"]
BRACKET_PADDING = re.compile(r"(?<=[(\[]) |,? (?=[)\]])")


@dataclass(frozen=True)
class Definition:
    """A name that a file defines or exports."""

    form: Form
    name: str
    signature: str
    lines: range  # of the signature
    owner: str = ""  # the class, struct or object that holds it
    parameters: tuple[str, ...] = ()
    overrides: bool = False  # it says that it implements something declared elsewhere
    public: bool = True


def signature_at(source: SourceFile, span: range) -> str:
    """That code on one line."""
    return BRACKET_PADDING.sub("", " ".join(source.code[span.start : span.stop].split()))


def has_private_name(name: str) -> bool:
    return name.startswith("_") and not name[1:].endswith("__")


def is_public(source: SourceFile, name: str, signature: str, parent: Definition | None) -> bool:
    if parent and not parent.public:
        return False
    if source.family == "go":
        return name[0].isupper()
    if source.family == "rust":
        if parent and not {"enum", "trait", "for"}.isdisjoint(parent.signature.split()):
            return True  # variants and a trait's items take no `pub` of their own
        return signature.startswith(("pub ", "impl", "macro_rules"))
    return not has_private_name(name) and "private" not in signature.split()


def is_marked_override(source: SourceFile, start: int) -> bool:
    """Whether `@Override` or `@override` stands right before that offset."""
    return source.skeleton[max(0, start - 200) : start].rstrip().lower().endswith("@override")
