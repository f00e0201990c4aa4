"""How patches are reviewed."""

from runner.settings import Settings, setting


class ReviewSettings(Settings):
    path: str | None = setting(None, "A CSV of reviews made elsewhere, imported in place of opening the page.")
    reviewer: str = setting("", "Name stored with each review made on the page.")
    port: int = setting(0, "Loopback port of the review page; 0 takes a free one.", ge=0, le=65535)
    open_browser: bool = setting(True, "Open the page in the default browser.")
    idle_seconds: float = setting(60, "The review timer pauses after this long without input.", gt=0)
    failing: bool = setting(False, "Also review patches that applied but failed their tests.")
