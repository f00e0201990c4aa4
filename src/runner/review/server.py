"""The review page, served on loopback under a secret path. Nothing sent to the browser names a run or a model."""

import asyncio
import logging
import secrets
import socket
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import suppress

from aiohttp import web
from pydantic import ValidationError

from runner.config.schema.review import ReviewSettings
from runner.errors import SetupError
from runner.redaction import hide
from runner.reporting.html.excerpts import diff_excerpt
from runner.reporting.html.page import render_page
from runner.reporting.terminal.progress import say
from runner.reporting.text import wording
from runner.reporting.text.escaping import escape_controls
from runner.review.queue import PatchToReview, ReviewForm, awaiting_review
from runner.storage.runs import RunFolder

logger = logging.getLogger(__name__)

LONGEST_DIFF_BYTES = 1_000_000
_PRIVACY_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Frame-Options": "DENY"}


class _ReviewPage:
    def __init__(self, patches: Sequence[PatchToReview], settings: ReviewSettings) -> None:
        self.patches = patches
        self.settings = settings
        self.finished = asyncio.Event()

    def application(self, token: str) -> web.Application:
        application = web.Application()
        patch_path = f"/{token}/patches/{{index:[0-9]{{1,9}}}}"
        application.router.add_get(f"/{token}/", self.show_page)
        application.router.add_get(patch_path, self.show_patch)
        application.router.add_post(patch_path, self.save_review)
        application.router.add_post(f"/{token}/finish", self.finish)
        return application

    def _patch(self, request: web.Request) -> PatchToReview:
        index = int(request.match_info["index"])
        if index >= len(self.patches):
            raise web.HTTPNotFound
        return self.patches[index]

    async def show_page(self, _: web.Request) -> web.Response:
        sample = any(patch.sample for patch in self.patches)
        judged = [patch.form is not None for patch in self.patches]
        state = {"judged": judged, "idleSeconds": self.settings.idle_seconds}
        page = render_page("runner.review", "review", sample=sample, state=state, failing=self.settings.failing)
        return web.Response(text=page, content_type="text/html", headers=_PRIVACY_HEADERS)

    async def show_patch(self, request: web.Request) -> web.Response:
        patch = self._patch(request)
        shown = {
            "title": escape_controls(patch.task.title or patch.task.id),
            "labels": escape_controls(f"{wording.area_name(patch.task.area)} · {patch.task.kind}"),
            "statement": escape_controls(patch.task.statement.removeprefix(f"{patch.task.title}\n").strip()),
            "suspicions": escape_controls("\n".join(f"Suspected: {sign}" for sign in patch.suspicions)),
            "diff": diff_excerpt(patch.diff, LONGEST_DIFF_BYTES),
            "judgement": patch.form.model_dump() if patch.form else None,
        }
        return web.json_response(shown, headers=_PRIVACY_HEADERS)

    async def save_review(self, request: web.Request) -> web.Response:
        patch = self._patch(request)
        try:
            form = ReviewForm.model_validate_json(await request.read())
            patch.record(form.model_copy(update={"reviewer": self.settings.reviewer}))
        except ValidationError as error:
            raise web.HTTPBadRequest(text=error.errors()[0]["msg"]) from None
        except OSError as error:
            logger.exception("A review of %s could not be saved", patch.task.id)
            raise web.HTTPInsufficientStorage(text=error.strerror) from None
        logger.info("Reviewed a patch for %s: %s", patch.task.id, form.decision)
        return web.json_response({})

    async def finish(self, _: web.Request) -> web.Response:
        self.finished.set()
        return web.json_response({})


async def _serve(page: _ReviewPage, listener: socket.socket) -> None:
    token = secrets.token_urlsafe(24)
    hide(token)
    runner = web.AppRunner(page.application(token), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        link = f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
        say(f"Patches to review: {len(page.patches)}. Each is saved as you go; Ctrl-C stops.")
        say(link)
        if page.settings.open_browser:  # a browser in the terminal blocks until it quits
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        await page.finished.wait()
    finally:
        await runner.cleanup()


def serve_reviews(folders: Sequence[RunFolder], settings: ReviewSettings) -> int:
    """Block until the reviewer is done, and return the number of trials reviewed."""
    patches = awaiting_review(folders, settings.failing)
    if not patches:
        say(f"No {'applied' if settings.failing else 'passing'} patch awaits review.")
        return 0
    try:
        listener = socket.create_server(("127.0.0.1", settings.port))
    except OSError as error:
        raise SetupError(f"Cannot listen on port {settings.port}: {error.strerror}. Set review.port=0.") from None
    with listener, suppress(KeyboardInterrupt):
        asyncio.run(_serve(_ReviewPage(patches, settings), listener))
    return sum(len(patch.trials) for patch in patches if patch.form)
