"""Gives a patch's pom.xml all that steers the build and the tests from the merged fix's."""

from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, register_namespace, tostring

NAMESPACE = "http://maven.apache.org/POM/4.0.0"
RUNNER_PROPERTIES = ("maven.", "surefire.", "failsafe.", "skip", "test", "argline", "groups", "excluded", "project.")


def with_build_of(attempt: bytes | None, merged: bytes | None) -> bytes | None:
    """The patch keeps its resources, the properties that only those use, and dependencies that the fix lacks."""
    if attempt == merged or not attempt or not merged:
        return merged
    try:
        own, result = fromstring(attempt), fromstring(merged)
    except ParseError:
        return attempt  # a file that the patch broke stays broken

    known = set(map(_coordinates, result.iterfind("{*}dependencies/{*}dependency")))
    for dependency in own.iterfind("{*}dependencies/{*}dependency"):
        if _coordinates(dependency) not in known and dependency.findtext("{*}scope") not in ("test", "system"):
            _section(result, "dependencies").append(dependency)

    build = _section(result, "build")
    build[:] = [*(node for node in build if _name(node) != "resources"), *own.findall("{*}build/{*}resources")]

    def is_the_products(node: Element) -> bool:
        name = _name(node)
        steers_build = name.lower().startswith(RUNNER_PROPERTIES) or "version" in name.lower()
        return not steers_build and f"${{{name}}}".encode() not in merged

    # One that only the merged fix has stays, as its other modules may use it.
    properties = _section(result, "properties")
    products = {node.tag: node for node in own.findall("{*}properties/*") if is_the_products(node)}
    properties[:] = ({node.tag: node for node in properties} | products).values()

    for same in (attempt, merged):
        if _outline(result) == _outline(fromstring(same)):
            return same
    register_namespace("", NAMESPACE)
    return bytes(tostring(result, encoding="utf-8"))


def _name(node: Element) -> str:
    return node.tag.rpartition("}")[2]


def _section(project: Element, name: str) -> Element:
    found = project.find(f"{{*}}{name}")
    return SubElement(project, project.tag.removesuffix("project") + name) if found is None else found


def _coordinates(dependency: Element) -> tuple[str | None, ...]:
    return tuple(dependency.findtext(f"{{*}}{name}") for name in ("groupId", "artifactId", "classifier", "type"))


def _outline(node: Element) -> object:
    """Equal for two elements that differ only in layout, in empty sections and in the order of different tags."""
    children = [_outline(child) for child in sorted(node, key=_name)]
    content = (node.text or "").strip() or [child for child in children if child]
    return (node.tag, content) if content else None
