"""Keeps secrets out of what is logged or stored."""

import re
from collections.abc import Mapping

_URI = re.compile(r"(?P<scheme>\b[a-z][a-z0-9+.-]{0,30}://)(?:(?!/)\S*@)?(?P<place>[^\s?]*)(?:\?\S*)?", re.IGNORECASE)
SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH", re.IGNORECASE)
SHORTEST_SECRET = 8  # shorter values, such as `true` or `none`, occur in ordinary text
MASK = "[hidden]"

_secrets: set[str] = set()


def hide(secret: str) -> None:
    """Have `redact` mask a value from now on. Call it wherever a key or a token is read or made."""
    if len(secret) >= SHORTEST_SECRET:
        _secrets.add(secret)


def hide_secret_variables(variables: Mapping[str, str]) -> None:
    for name, value in variables.items():
        if SECRET_NAME.search(name):
            hide(value)


def redact(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return without_credentials(text)


def without_credentials(text: str) -> str:
    """Cut the user, the password and the query from every URI in a text."""
    return _URI.sub(r"\g<scheme>\g<place>", text)
