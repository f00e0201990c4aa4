"""How some lines of a file use names."""

from collections import Counter
from dataclasses import dataclass, field

from tree_sitter import Node

from runner.tasks.parsing.source_file import COMMENTS, SourceFile

STATE_HOLDERS = ("self", "this", "cls", "opts", "options", "config", "settings")


@dataclass
class NameUses:
    """Names, by the way in which they are used."""

    attributes: set[str] = field(default_factory=set)  # `x.name` or `X::name`
    state: set[str] = field(default_factory=set)  # `self.name`, `options.name` and the like
    keys: set[str] = field(default_factory=set)  # `name: x` or `name=x`
    properties: set[str] = field(default_factory=set)  # `name: x` at the start of a line
    most_arguments: Counter[str] = field(default_factory=Counter)  # in any call of the name

    def add_call(self, name: str, arguments: int) -> None:
        self.most_arguments[name] = max(self.most_arguments[name], arguments)

    def read(self, source: SourceFile, lines: set[int]) -> None:
        """Add the uses on those lines. Neighbouring tokens tell them apart, even in a Rust macro's unparsed input."""
        tokens = [token for token in source.tokens if token.type not in COMMENTS]
        last_state = None
        for index, token in enumerate(tokens):
            if source.line_at(token.start_byte) not in lines or not source.text_of(token).isidentifier():
                continue
            name = source.text_of(token)
            previous = source.text_of(tokens[index - 1]) if index else ""
            following = tokens[min(index + 1, len(tokens) - 1)]
            if previous in (".", "?.", "::"):
                self.attributes.add(name)
                holder = tokens[index - 2]
                if source.text_of(holder) in STATE_HOLDERS and holder != last_state:  # not `b` in `self.options.b`
                    self.state.add(name)
                    last_state = token
            starts_line = source.starts_line(token.start_byte)
            if following.type in (":", "=") and (starts_line or previous in ("(", ",", "{")):
                self.keys.add(name)
            if following.type == ":" and starts_line:
                self.properties.add(name)
            if following.type == "(" and following.start_byte == token.end_byte:
                self.add_call(name, _count_arguments(following))


def _count_arguments(opening: Node) -> int:
    inside = [child for child in opening.parent.children[1:-1] if not child.is_extra] if opening.parent else []
    if not inside:
        return 0
    return 1 + sum(child.type == "," for child in inside[:-1])
