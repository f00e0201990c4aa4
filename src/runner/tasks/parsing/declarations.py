"""Reads a file's definitions from its syntax tree."""

from collections.abc import Iterator
from itertools import pairwise

from tree_sitter import Node

from runner.tasks.parsing.definitions import Definition, Form, is_marked_override, is_public, signature_at
from runner.tasks.parsing.source_file import COMMENTS, SourceFile, parser_input
from runner.toolchains import syntax

# The types of node that define a name.
DECLARATIONS: dict[str, dict[Form, str]] = {
    "python": {"type": "class_definition", "function": "function_definition", "value": "assignment"},
    "javascript": {
        "type": "class_declaration abstract_class_declaration interface_declaration enum_declaration internal_module",
        "function": "function_declaration generator_function_declaration function_signature method_definition "
        "method_signature abstract_method_signature",
        "value": "variable_declarator assignment_expression type_alias_declaration field_definition enum_assignment "
        "public_field_definition property_signature pair shorthand_property_identifier property_identifier",
    },
    "go": {
        "type": "type_spec type_alias",
        "function": "function_declaration method_declaration method_elem",
        "value": "var_spec const_spec field_declaration",
    },
    "rust": {
        "type": "struct_item enum_item trait_item union_item mod_item impl_item",
        "function": "function_item function_signature_item",
        "value": "const_item static_item type_item associated_type macro_definition field_declaration enum_variant",
    },
    "java": {
        "type": "class_declaration interface_declaration annotation_type_declaration enum_declaration "
        "record_declaration",
        "function": "method_declaration constructor_declaration annotation_type_element_declaration",
        "value": "field_declaration constant_declaration enum_constant",
    },
}
FORMS = {
    (family, node_type): form
    for family, forms in DECLARATIONS.items()
    for form, node_types in forms.items()
    for node_type in node_types.split()
}
# These hold the keywords that open a signature, such as `export const`, around the node that has its name.
KEYWORD_HOLDERS = {
    *("export_statement", "ambient_declaration", "lexical_declaration", "variable_declaration"),
    *("type_declaration", "var_declaration", "const_declaration"),
}
ANNOTATIONS = {"decorator", "annotation", "marker_annotation", *COMMENTS}
FUNCTION_VALUES = {"arrow_function", "function_expression", "generator_function"}
LOCAL_SCOPES = {*FUNCTION_VALUES, "static_initializer", "class_static_block", "formal_parameters", "type_parameters"}


def read_definitions(source: SourceFile, root: Node) -> list[Definition]:
    found: list[Definition] = []
    pending: list[tuple[Node, Definition | None]] = [(root, None)]
    while pending:
        node, parent = pending.pop()
        if _is_export(source, node):
            found += _exports(source, node)
            continue
        if definition := _definition(source, node, parent):
            found.append(definition)
            if not _has_members(source, definition):
                continue
        elif node.type in LOCAL_SCOPES and not _wraps_module(source, root, node, parent):
            continue
        pending += [(child, definition or parent) for child in reversed(_children(source, node))]
    return found


def _has_members(source: SourceFile, definition: Definition) -> bool:
    return definition.form == "type" or (definition.form == "value" and source.family == "javascript")


def _wraps_module(source: SourceFile, root: Node, function: Node, parent: Definition | None) -> bool:
    """Whether it is called on the spot, as in `(function () { ... })()`, around what a module defines."""
    statement = root.child_with_descendant(function)
    return not parent and statement is not None and source.text[statement.start_byte] in "(!"


def _children(source: SourceFile, node: Node) -> list[Node]:
    if node.type != "token_tree":
        return node.named_children
    if not node.parent or node.parent.type != "macro_invocation" or source.text[node.start_byte] != "{":
        return []
    # The grammar leaves a Rust macro's input unparsed. Between braces it is usually a list of items.
    items = source.text[node.start_byte + 1 : node.end_byte - 1]
    return syntax.parse("rust", parser_input(items).rjust(node.end_byte - 1)).named_children


def _is_export(source: SourceFile, node: Node) -> bool:
    if node.type == "import_from_statement":
        return source.path.endswith(("__init__.py", "__init__.pyi"))
    if node.type == "use_declaration":
        return source.text.startswith("pub use ", node.start_byte)
    return node.type == "export_clause"


def _exports(source: SourceFile, node: Node) -> Iterator[Definition]:
    """Each item of the list is exported under its last word: `c` in `a.b as c`."""
    lines = source.lines_of(range(*node.byte_range))
    leaves = [source.text_of(leaf) for leaf in syntax.walk(node) if not leaf.child_count and not leaf.is_extra]
    for name, following in pairwise([*leaves, ";"]):
        if name.isidentifier() and following in (",", ")", "}", ";"):
            yield Definition("export", name, name, lines)


def _definition(source: SourceFile, node: Node, parent: Definition | None) -> Definition | None:
    form = FORMS.get((source.family or "", node.type))
    if not form:
        return None
    name = _name(source, node)
    start = _signature_start(node)
    if not name or (form == "value" and not source.starts_line(_with_keywords(node).start_byte)):
        return None
    function = _assigned_function(node)
    if function:
        form = "function"
    span = range(start, _signature_end(source, function or node, name))
    is_member = parent is not None and parent.form == "type"
    if form == "value" and source.family == "javascript" and start == name.start_byte and not is_member:
        span = range(*name.byte_range)  # what follows an object's key is its value, not its type
    signature = signature_at(source, span)
    implements_trait = parent is not None and parent.signature.startswith("impl") and " for " in parent.signature
    return Definition(
        form=form,
        name=source.text_of(name),
        signature=signature,
        lines=source.lines_of(span),
        owner=_receiver_type(source, node) or (parent.name if parent else ""),
        parameters=_parameters(source, function or node) if form == "function" else (),
        overrides=implements_trait or is_marked_override(source, start),
        public=is_public(source, source.text_of(name), signature, parent),
    )


def _field(node: Node | None, *fields: str) -> Node | None:
    """The first of those fields that the node has."""
    children = (node.child_by_field_name(field) for field in fields if node)
    return next(filter(None, children), None)


def _name(source: SourceFile, node: Node) -> Node | None:
    if node.type == "assignment_expression":
        return _exported_name(source, node)
    if node.type == "impl_item":
        return _type_name(_field(node, "type"))
    if node.type == "property_identifier":
        return node if node.parent and node.parent.type == "enum_body" else None
    if node.type == "shorthand_property_identifier":
        return node
    name = _field(_field(node, "declarator") or node, "name", "left", "key", "property")
    return name if name and name.type.endswith("identifier") and name.type != "private_property_identifier" else None


def _exported_name(source: SourceFile, assignment: Node) -> Node | None:
    """The name that `exports.name = ...` or `Class.prototype.name = ...` defines."""
    target = _field(assignment, "left")
    holder = syntax.text_of(_field(target, "object"))
    if holder in ("exports", "module.exports") or holder.endswith(".prototype"):
        return _field(target, "property")
    function = _assigned_function(assignment)
    if function and syntax.text_of(target) == "module.exports":
        return _field(function, "name") or next(
            (child for child in function.children if child.type == "function"), None
        )
    return None


def _type_name(node: Node | None) -> Node | None:
    inside = syntax.walk(node) if node else ()
    return next((part for part in inside if part.type in ("type_identifier", "primitive_type")), None)


def _receiver_type(source: SourceFile, node: Node) -> str:
    """The type that a Go method belongs to."""
    name = _type_name(_field(node, "receiver"))
    return source.text_of(name) if name else ""


def _assigned_function(node: Node) -> Node | None:
    """The function in `const name = (a) => ...`, unless the variable has a type to describe it."""
    if node.type not in ("variable_declarator", "assignment_expression") or _field(node, "type"):
        return None
    value = _field(node, "value", "right")
    return value if value and value.type in FUNCTION_VALUES and _field(value, "parameters") else None


def _with_keywords(node: Node) -> Node:
    while node.parent and node.parent.type in KEYWORD_HOLDERS:
        if any(sibling.type == "(" for sibling in node.parent.children):
            break  # one of a group in Go
        node = node.parent
    return node


def _signature_start(node: Node) -> int:
    """Past the annotations and decorators that open a declaration."""
    node = _with_keywords(node)
    for child in node.children:
        for part in child.children if child.type == "modifiers" else [child]:
            if part.type not in ANNOTATIONS:
                return part.start_byte
    return node.start_byte


def _signature_end(source: SourceFile, node: Node, name: Node) -> int:
    """Before the body or the value, or before a clause such as `where` or `throws` on a line of its own."""
    node = _field(node, "declarator") or node
    body = _field(node, "body")
    if body and body.type == "ordered_field_declaration_list":
        body = None  # the fields of a Rust tuple are part of its signature
    end = name.end_byte
    for child in node.children:
        if child.end_byte <= end or child.type in COMMENTS:
            continue
        if child == body or child.type in ("=", "=>", ";", "{", "(") or "\n" in source.text[end : child.start_byte]:
            break
        if child.type == "argument_list" and node.type == "enum_constant":
            break
        has_members = child.type in ("struct_type", "interface_type") and child.named_children
        if has_members and (node.type == "type_spec" or "\n" in source.text_of(child)):
            return child.children[0].end_byte
        if child.type != ":":
            end = child.end_byte
    return end


def _parameters(source: SourceFile, function: Node) -> tuple[str, ...]:
    listing = _field(function, "parameters")
    parameters = [child for child in listing.named_children if not child.is_extra] if listing else []
    return tuple(source.skeleton[parameter.start_byte : parameter.end_byte] for parameter in parameters)
