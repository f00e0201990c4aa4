from support.provider import provider  # noqa: F401
