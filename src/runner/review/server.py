"""The review page, served on loopback under a secret path. Nothing sent to the browser names a run or a model."""

import asyncio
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
from runner.reporting.html.excerpts import read_diff
from runner.reporting.pages import render_page
from runner.reporting.terminal.console import console, inert, plain
from runner.reporting.text import wording
from runner.review.queue import Judgement, Patch, awaiting_review
from runner.storage.runs import RunFolder

LONGEST_DIFF_BYTES = 1_000_000
_PRIVATE = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Frame-Options": "DENY"}


class _Page:
    def __init__(self, patches: Sequence[Patch], settings: ReviewSettings) -> None:
        self.patches, self.settings = patches, settings
        self.finished = asyncio.Event()

    def application(self, token: str) -> web.Application:
        application = web.Application()
        patch = f"/{token}/patches/{{place:[0-9]{{1,9}}}}"
        application.add_routes(
            [
                web.get(f"/{token}/", self.show),
                web.get(patch, self.describe),
                web.post(patch, self.judge),
                web.post(f"/{token}/finish", self.finish),
            ]
        )
        return application

    def _patch(self, request: web.Request) -> Patch:
        if (place := int(request.match_info["place"])) >= len(self.patches):
            raise web.HTTPNotFound
        return self.patches[place]

    async def show(self, _: web.Request) -> web.Response:
        page = render_page(
            "review",
            sample=any(patch.sample for patch in self.patches),
            state={
                "judged": [patch.judgement is not None for patch in self.patches],
                "idleSeconds": self.settings.idle_seconds,
            },
            failing=self.settings.failing,
        )
        return web.Response(text=page, content_type="text/html", headers=_PRIVATE)

    async def describe(self, request: web.Request) -> web.Response:
        patch = self._patch(request)
        described = {
            "title": inert(patch.task.title or patch.task.id),
            "labels": inert(" · ".join([wording.area_name(patch.task.area), patch.task.kind])),
            "statement": inert(patch.task.statement.removeprefix(f"{patch.task.title}\n").strip()),
            "diff": read_diff(patch.diff, LONGEST_DIFF_BYTES),
            "judgement": patch.judgement and patch.judgement.model_dump(),
        }
        return web.json_response(described, headers=_PRIVATE)

    async def judge(self, request: web.Request) -> web.Response:
        patch = self._patch(request)
        try:
            judgement = Judgement.model_validate_json(await request.read())
            patch.record(judgement.model_copy(update={"reviewer": self.settings.reviewer}))
        except ValidationError as error:
            raise web.HTTPBadRequest(text=error.errors()[0]["msg"]) from None
        except OSError as error:
            raise web.HTTPInsufficientStorage(text=error.strerror) from None
        return web.json_response({})

    async def finish(self, _: web.Request) -> web.Response:
        self.finished.set()
        return web.json_response({})


async def _serve(page: _Page, listener: socket.socket) -> None:
    token = secrets.token_urlsafe(24)
    runner = web.AppRunner(page.application(token), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        link = f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
        console.print(plain(f"Patches to review: {len(page.patches)}. Each is saved as you go; Ctrl-C stops."))
        console.print(plain(link), soft_wrap=True)
        if page.settings.open_browser:  # a browser in the terminal blocks until it quits
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        await page.finished.wait()
    finally:
        await runner.cleanup()


def serve_reviews(folders: Sequence[RunFolder], settings: ReviewSettings) -> int:
    """Blocks until the reviewer is done, and returns the number of trials reviewed."""
    if not (patches := awaiting_review(folders, settings.failing)):
        console.print(plain(f"No {'applied' if settings.failing else 'passing'} patch awaits review."))
        return 0
    try:
        listener = socket.create_server(("127.0.0.1", settings.port))
    except OSError as error:
        raise SetupError(f"Cannot listen on port {settings.port}: {error.strerror}. Set review.port=0.") from None
    with listener, suppress(KeyboardInterrupt):
        asyncio.run(_serve(_Page(patches, settings), listener))
    return sum(len(patch.trials) for patch in patches if patch.judgement)
