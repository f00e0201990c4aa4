"""Speaks HTTP for a gateway, on the connections that a sandbox's relay hands over."""

import asyncio
import logging
import math
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial

from aiohttp import web

from runner.providers.failures import RejectedError, ReplyLostError
from runner.providers.gateway.gateway import Gateway, rejection
from runner.providers.metering import ModelReply
from runner.providers.transport import EVENT_STREAM

logger = logging.getLogger(__name__)


def serve(gateway: Gateway, connection: socket.socket) -> None:
    """Take over a connection, and answer its requests in the background until it closes."""
    asyncio.run_coroutine_threadsafe(_accept(gateway, connection), _event_loop()).result()


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="gateway", daemon=True).start()
    return loop


async def _accept(gateway: Gateway, connection: socket.socket) -> None:
    app = web.Application(client_max_size=math.ceil(gateway.client.limits.reply_mb * 2**20))
    app.router.add_route("*", "/{path:.*}", partial(_handle, gateway))
    runner = web.AppRunner(app, logger=logger, access_log=None, auto_decompress=False)
    await runner.setup()
    assert runner.server
    await asyncio.get_running_loop().connect_accepted_socket(runner.server, connection)


async def _handle(gateway: Gateway, request: web.Request) -> web.StreamResponse:
    if request.method != "POST":
        return _error_response(rejection(404, "Only model calls are served."))
    try:
        content = await request.read()
    except web.HTTPRequestEntityTooLarge:
        limit = f"limits.reply_mb={gateway.client.limits.reply_mb:g}"
        return _error_response(gateway.refuse(413, f"The request is larger than {limit}."))
    headers = {name.lower(): value for name, value in request.headers.items()}
    stream = web.StreamResponse(headers={"Content-Type": EVENT_STREAM})
    loop = asyncio.get_running_loop()

    def forward(lines: bytes) -> None:
        asyncio.run_coroutine_threadsafe(_write(request, stream, lines), loop).result()

    try:
        reply = await _in_thread(partial(gateway.answer, request.raw_path, headers, content, forward))
    except (RejectedError, ReplyLostError) as error:
        if isinstance(error, RejectedError) and not stream.prepared:
            return _error_response(error)
        if request.transport:
            request.transport.close()  # before the last chunk, so that the program sees the reply as cut
        return stream
    return stream if stream.prepared else web.Response(body=reply.body, content_type="application/json")


async def _write(request: web.Request, stream: web.StreamResponse, lines: bytes) -> None:
    # If the program has stopped listening, the reply is still read to its end, where its usage is.
    with suppress(OSError):
        await stream.prepare(request)
        await stream.write(lines)


def _error_response(error: RejectedError) -> web.Response:
    response = web.Response(status=error.status, text=error.text, content_type="application/json")
    response.force_close()
    return response


def _in_thread(call: Callable[[], ModelReply]) -> asyncio.Future[ModelReply]:
    """Like `asyncio.to_thread`, but calls do not queue for a pool, and Ctrl-C does not wait for them."""
    future: Future[ModelReply] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(future)
