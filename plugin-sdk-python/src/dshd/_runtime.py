"""The plugin's side of the wire: hands each request to its handler."""

from __future__ import annotations

import asyncio
from typing import Any, BinaryIO

from ._cx import Cx
from ._declare import check_event
from ._errors import RpcError, is_bug, report
from ._peer import Peer, Request
from ._plugin import Plugin
from ._tables import PROTOCOL, Code


async def serve(plugin: Plugin, input: BinaryIO, output: BinaryIO) -> None:
    """Answers the daemon until the input ends."""

    async def answer(request: Request) -> Any:
        cx = Cx._of(peer, request)
        try:
            return await _answer(plugin, request.method, request.params, cx)
        except Exception as error:
            if is_bug(error) and not request.cancelled:
                cx.log("error", report(error))
            raise

    peer, loop = Peer(answer), asyncio.get_running_loop()
    await loop.connect_write_pipe(lambda: peer, output)
    await loop.connect_read_pipe(lambda: peer, input)
    await peer.closed.wait()


async def _answer(plugin: Plugin, method: str, params: Any, cx: Cx) -> Any:
    match method:
        case "initialize":
            await plugin._initialize(params)
            return {"protocol": PROTOCOL}
        case "activate":
            await plugin._activate(cx.detached())
        case "deactivate":
            await plugin._deactivate(params["reason"], cx.detached())
        case "shutdown":
            await plugin._run_steps("shutdown", params["removed"])
        case "plugin/drain":
            if plugin._activation:
                plugin.draining.set()
        case "plugin/ping":
            pass
        case "event/handle":
            route = ("listener", params["event"], params["listener"])
            return await _handle(plugin, route, params["payload"], cx, params["mode"])
        case "contribution/call":
            return await _handle(
                plugin, ("contribution", params["point"], params["name"]), params.get("input"), cx
            )
        case _:
            return await _handle(plugin, ("method", method), params, cx)
    return {}


async def _handle(plugin: Plugin, route: tuple[str, ...], input: Any, cx: Cx, mode: str | None = None) -> Any:
    for declared in [*(plugin._activation.added if plugin._activation else []), plugin]:
        if handler := declared._handlers.get(route):
            # The mode of another plugin's event is known only when it comes.
            if mode:
                check_event(route[1], mode, declared._wrapping[route])
            return await handler(input, cx)
    if route[0] == "method":
        raise RpcError(Code.UNKNOWN_METHOD, f"there is no method `{route[1]}`")
    raise RpcError(Code.UNKNOWN_METHOD, f"`{route[2]}` of `{route[1]}` has no handler")
