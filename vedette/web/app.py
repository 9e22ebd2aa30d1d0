"""The triage page's routes. All data is under /api, and needs the token."""

import secrets
from collections.abc import Awaitable, Callable, Iterator
from typing import Annotated, Literal
from urllib.parse import unquote

from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from vedette.web import listing, status
from vedette.web.desk import CONFIRM, Desk, WideRulesError
from vedette.web.view import incident_view, render
from vedette_contracts.alert import Id
from vedette_contracts.classes import SEVERITIES, known_classes
from vedette_contracts.errors import VedetteError, cause_of
from vedette_contracts.labels import Verdict
from vedette_contracts.wording import count
from vedette_runtime.kafka.broker import BrokerAwayError

LARGEST_REQUEST = 64 << 10
MOST_AT_ONCE = 1000
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
Ids = Annotated[list[Id], Field(min_length=1, max_length=MOST_AT_ONCE)]


class Incidents(BaseModel):
    incidents: Ids


class Allowing(Incidents):
    wide: bool = False  # the person has seen that a rule covers every source or every host


class Verdicts(Incidents):
    verdict: Verdict | Literal["confirm"] | None


class Rules(BaseModel):
    rules: Ids


def refusal(request: Request, token: str) -> Response | None:
    given = unquote(request.headers.get("authorization", "").removeprefix("Bearer "))
    if not secrets.compare_digest(given.encode(), token.encode()):
        return PlainTextResponse("The token is missing or wrong.", 401, {"WWW-Authenticate": "Bearer"})
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        return PlainTextResponse("Requests from other sites are refused.", 403)
    if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > LARGEST_REQUEST:
        return PlainTextResponse(f"A request must state its length, of at most {LARGEST_REQUEST >> 10} KB.", 413)
    return None


def explain(_: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return PlainTextResponse(
            f"{str(first['loc'][0]).capitalize() if first['loc'] else 'Request'}: {cause_of(first)}", 400
        )
    text = str(error)
    return PlainTextResponse(f"{text[0].upper()}{text[1:]}", 503 if isinstance(error, BrokerAwayError) else 400)


class Api:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def state(self, _: Request) -> Response:
        with self._desk.history() as history:
            sensors = status.sensors(history)
        alive, names = sum(one.alive for one in sensors), sorted({one.name for one in sensors})
        return JSONResponse({"problem": self._desk.problem, "sensors": len(sensors), "alive": alive, "names": names})

    def incidents(self, request: Request) -> Response:
        with self._desk.history() as history:
            return JSONResponse(listing.page(history, listing.Filters.model_validate(dict(request.query_params))))

    def export(self, request: Request) -> Response:
        filters = listing.Filters.model_validate(dict(request.query_params))

        def chunks() -> Iterator[str]:
            with self._desk.history() as history:
                yield from listing.csv_chunks(history, filters)

        return StreamingResponse(chunks(), media_type="text/csv")

    def incident(self, request: Request) -> Response:
        with self._desk.history() as history:
            alert = history.alert(request.path_params["id"])
            return HTMLResponse(incident_view(alert, history.evidence(alert.id)))

    def sensors(self, _: Request) -> Response:
        with self._desk.history() as history:
            return HTMLResponse(render("sensors.html", sensors=status.sensors(history)))

    def learning(self, _: Request) -> Response:
        desk = self._desk
        with desk.history() as history:
            learning = status.learning(history, desk.settings.channel, desk.own_bundle)
        return HTMLResponse(render("learning.html", learning=learning, offline=desk.offline, history=desk.path))

    def rules(self, _: Request) -> Response:
        with self._desk.history() as history:
            return HTMLResponse(render("rules.html", allowances=history.allowances(), made=status.made))

    async def judge(self, request: Request) -> Response:
        given = Verdicts.model_validate_json(await request.body())
        await run_in_threadpool(self._desk.judge, given.incidents, given.verdict)
        done = {None: "Withdrew the verdict on {}.", CONFIRM: "Confirmed {}."}.get(given.verdict)
        return JSONResponse(
            {"message": (done or f"Labelled {{}} {given.verdict}.").format(count(len(given.incidents), "incident"))}
        )

    async def allow(self, request: Request) -> Response:
        given = Allowing.model_validate_json(await request.body())
        try:
            new = await run_in_threadpool(self._desk.allow, given.incidents, wide=given.wide)
        except WideRulesError as question:
            return JSONResponse({"message": str(question), "wide": True})
        message = f"Allowed {new[0]}." if len(new) == 1 else f"Added {len(new)} rules." if new else "Already allowed."
        return JSONResponse({"message": message, "rules": [one.id for one in new]})

    async def disallow(self, request: Request) -> Response:
        ended = await run_in_threadpool(self._desk.disallow, Rules.model_validate_json(await request.body()).rules)
        return JSONResponse({"message": f"Removed {count(ended, 'rule')}."})


def application(desk: Desk, token: str) -> Starlette:
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        return refusal(request, token) or await answer(request)

    async def add_headers(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        response = await answer(request)
        response.headers.update(HEADERS)
        return response

    api, shell = Api(desk), render("console.html", attacks=known_classes()[1:], severities=SEVERITIES)
    data = [
        Route("/state", api.state),
        Route("/incidents", api.incidents),
        Route("/incidents.csv", api.export),
        Route("/incidents/{id}", api.incident),
        Route("/sensors", api.sensors),
        Route("/learning", api.learning),
        Route("/rules", api.rules),
        Route("/verdicts", api.judge, methods=["POST"]),
        Route("/rules", api.allow, methods=["POST"]),
        Route("/rules/remove", api.disallow, methods=["POST"]),
    ]
    return Starlette(
        routes=[
            Route("/", lambda _: HTMLResponse(shell)),
            Route("/health", lambda _: PlainTextResponse(*(("failing\n", 503) if desk.problem else ("ok\n",)))),
            Mount("/static", StaticFiles(packages=[("vedette.web", "static")])),
            Mount("/api", routes=data, middleware=[Middleware(BaseHTTPMiddleware, guard)]),
        ],
        middleware=[Middleware(BaseHTTPMiddleware, add_headers)],
        exception_handlers={ValidationError: explain, VedetteError: explain},
    )
