"""The web server behind the page. It serves one user, on this machine, who knows its address."""

import secrets
import socket
from collections.abc import Callable
from typing import Any

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import (
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
)
from starlette.routing import Mount, Route
from starlette.types import Message, Receive, Scope, Send

from torchspot.errors import InputError
from torchspot.labelling.commands import Command
from torchspot.labelling.site import Site

LOOPBACK = "127.0.0.1"
HOSTS = LOOPBACK, "localhost"

MOST_PICTURES = 64
MOST_BYTES = 1 << 20

HEADERS = {
    b"cache-control": b"no-store",
    b"content-security-policy": b"frame-ancestors 'none'",
    b"cross-origin-resource-policy": b"same-origin",
    b"referrer-policy": b"same-origin",
    b"x-content-type-options": b"nosniff",
}


class Server:
    """Listens from the moment it is made, on `port` or with 0 on any that is free."""

    def __init__(self, site: Site, port: int = 0) -> None:
        try:
            self._socket = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise InputError(f"Port {port} cannot be used: {error.strerror}.") from error
        self._token, self._ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        origin = f"http://{LOOPBACK}:{self._socket.getsockname()[1]}"
        self.address = f"{origin}/{self._token}/"
        self.launch_address = f"{origin}/{self._ticket}"
        """It leads to the page once. Other users can read the command that starts a browser."""
        handlers: Any = {InputError: lambda _, error: PlainTextResponse(str(error), 409)}
        routes = [Mount(f"/{self._token}", routes=_routes(site))]
        self._app = Starlette(routes=routes, exception_handlers=handlers)
        settings: Any = {"log_config": None, "lifespan": "off", "ws": "none", "interface": "asgi3"}
        self._server = uvicorn.Server(uvicorn.Config(self._guarded, access_log=False, **settings))

    def run(self) -> None:
        """Serve until `stop`. It leaves signals alone unless it runs in the main thread."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True

    async def _guarded(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS.items()]
            await send(message)

        await (self._turned_away(scope) or self._app)(scope, receive, send_with_headers)

    def _turned_away(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        given = scope["path"].partition("/")[2].split("/")[0].encode()
        host = headers.get("host", "")
        is_own_page = headers.get("origin") in (None, f"http://{host}")
        # Another site's name can be made to point here, so the name must be this machine's own.
        if host.partition(":")[0] not in HOSTS or not is_own_page:
            return PlainTextResponse("This server answers only its own page.", 403)
        if self._ticket and secrets.compare_digest(given, self._ticket.encode()):
            self._ticket = ""
            return RedirectResponse(f"/{self._token}/", 303)
        if not secrets.compare_digest(given, self._token.encode()):
            return PlainTextResponse("Open the address that torchspot label printed.", 403)
        return None


def _routes(site: Site) -> list[Route]:
    session = site.session

    def number_of(request: Request) -> int:
        if (number := request.path_params["number"]) >= len(session.recordings):
            raise HTTPException(404, "There is no such recording.")
        return number

    def stretch(path: str, answer: Callable[[int, int, int], Any], most: float = 1e18) -> Route:
        def endpoint(request: Request) -> Response:
            number, first, stop = number_of(request), *map(request.path_params.get, ("a", "b"))
            stop = min(stop or 0, session.timelines[number].frames or 0)
            if first is None or not 0 < stop - first <= most:
                raise HTTPException(404, "There are no such frames.")
            result = answer(number, first, stop)
            return Response(result) if isinstance(result, bytes) else JSONResponse(result)

        return Route(f"/{{number:int}}/{path}/{{a:int}}/{{b:int}}", endpoint)

    def pictures(number: int, first: int, stop: int) -> bytes:
        if session.recordings[number].kind != "video":
            raise HTTPException(404, "It is no video.")
        return site.film(number).jpegs(first, stop)

    def state(request: Request) -> Response:
        return JSONResponse(site.state(number_of(request), request.query_params.get("known", "")))

    async def command(request: Request) -> Response:
        if int(request.headers.get("content-length", MOST_BYTES)) >= MOST_BYTES:
            raise HTTPException(413)
        try:
            given = Command.model_validate_json(await request.body())
        except ValidationError as error:
            problem = error.errors()[0]
            place = " ".join(map(str, problem["loc"]))
            raise HTTPException(400, f"{problem['msg']} ({place}).") from error
        return JSONResponse(await run_in_threadpool(given.run, session, site.worker))

    return [
        Route("/", lambda _: HTMLResponse(site.page())),
        Route("/command", command, methods=["POST"]),
        Route("/suggestion", lambda _: JSONResponse(site.suggestion(None))),
        Route("/{number:int}/recording", lambda r: JSONResponse(site.recording(number_of(r)))),
        Route("/{number:int}/state", state),
        stretch("following", lambda number, first, _: site.suggestion((number, first))),
        stretch("guess", site.guess),
        stretch("signals", site.signals),
        stretch("places", site.places),
        stretch("pictures", pictures, MOST_PICTURES),
    ]
