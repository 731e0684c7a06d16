"""Plain JSON calls to ARM and Graph: whole lists or an error, and no write ever sent twice."""

import codecs
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode, urlsplit

import msgspec
import requests
from azure.core.credentials import TokenCredential
from azure.core.pipeline import Pipeline, PipelineRequest, PipelineResponse
from azure.core.pipeline.policies import ContentDecodePolicy, HTTPPolicy, SansIOHTTPPolicy
from azure.core.pipeline.transport import HttpRequest, RequestsTransport

from reconciler.cloud.deadline import seconds_left
from reconciler.cloud.errors import (
    NO_REPLY,
    NO_SIGN_IN,
    AzureError,
    NotSent,
    as_azure_error,
    bad_reply,
    error_from_reply,
    retry_after,
)
from reconciler.cloud.long_waits import LongWaits
from reconciler.cloud.pace import Pace
from reconciler.cloud.pim_throttle import PimThrottle, is_pim
from reconciler.cloud.session import new_session
from reconciler.cloud.signin import SignInError
from reconciler.cloud.throttle import SHORT_WAIT, Throttle
from reconciler.core.errors import NO_LICENCE, Refusal

__all__ = ["AzureError", "JsonApi", "as_azure_error", "new_session"]

CONNECT_SECONDS = 5
READ_SECONDS = 60
RETRY_WAITS = (0.2, 0.8)
MOST_PAGES = 10_000
# A paced API counts calls over about 10 s, so a read that it throttles is worth this wait.
PACED_WAIT = 15.0

Params = Mapping[str, str] | None


class _PageLinks(msgspec.Struct):
    """A page of a list, read only for the link to the next page."""

    value: list[msgspec.Raw]
    arm_next: str | None = msgspec.field(default=None, name="nextLink")
    graph_next: str | None = msgspec.field(default=None, name="@odata.nextLink")


class _Items(msgspec.Struct):
    """A page of a list, with its items as plain JSON."""

    value: list[dict[str, Any]]


_read_links = msgspec.json.Decoder(_PageLinks).decode
_read_items = msgspec.json.Decoder(_Items).decode


class _Reply(NamedTuple):
    """A successful reply."""

    status: int
    body: bytes

    def decoded(self, decode: Callable[[bytes], Any]) -> Any:
        """The body as `decode` reads it. Raises AzureError if it cannot."""
        try:
            return decode(self.body.removeprefix(codecs.BOM_UTF8))
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            raise bad_reply(self.status, f"is not the JSON that was expected ({error})") from error


class _Origin(NamedTuple):
    """Where an HTTPS request goes."""

    host: str
    port: int


class _SignAndThrottle(SansIOHTTPPolicy[Any, Any]):
    """The pipeline step that waits for the throttle and adds the access token."""

    def __init__(self, credential: TokenCredential, scope: str, throttle: Throttle | None) -> None:
        self._credential = credential
        self._scope = scope
        self._throttle = throttle

    def on_request(self, request: PipelineRequest[Any]) -> None:
        call = request.http_request
        if self._throttle and (pause := self._throttle.admit(call.method, call.url)):
            detail = f"Azure asked for a pause, so this call was not sent; try in {pause:.0f} s."
            raise NotSent(429, "TooManyRequests", detail, pause)
        try:
            token = self._credential.get_token(self._scope).token
        except SignInError as error:
            raise NotSent(401, NO_SIGN_IN, str(error)) from error
        call.headers["Authorization"] = f"Bearer {token}"
        call.headers["User-Agent"] = "pim-reconciler"
        # Graph's PIM refuses a call whose language is `*`, as a proxy may make it.
        call.headers["Accept-Language"] = "en-US"

    def on_response(
        self, request: PipelineRequest[Any], response: PipelineResponse[Any, Any]
    ) -> None:
        if self._throttle:
            call, reply = request.http_request, response.http_response
            self._throttle.observe(call.method, call.url, reply.status_code, reply.headers)


class _ThrottlePim(HTTPPolicy[Any, Any]):
    """The pipeline step that gives each call to PIM its turn, and notes how PIM replies."""

    def __init__(self, throttle: PimThrottle) -> None:
        self._throttle = throttle

    def send(self, request: PipelineRequest[Any]) -> PipelineResponse[Any, Any]:
        call = request.http_request
        if not is_pim(call.url):
            return self.next.send(request)
        with self._throttle.turn(call.method, call.url):
            response = self.next.send(request)
            reply = response.http_response
            if reply.status_code < 300:
                self._throttle.note_answer()
            else:
                error = error_from_reply(reply.status_code, reply.headers, reply.body())
                self._throttle.note_refusal(error)
        return response


class _KeepPace(SansIOHTTPPolicy[Any, Any]):
    """The pipeline step that waits for the call's turn, and pauses all calls after a 429."""

    def __init__(self, pace: Pace) -> None:
        self._pace = pace

    def on_request(self, request: PipelineRequest[Any]) -> None:
        self._pace.wait_for_turn()

    def on_response(
        self, request: PipelineRequest[Any], response: PipelineResponse[Any, Any]
    ) -> None:
        if response.http_response.status_code == 429:
            self._pace.pause(retry_after(response.http_response.headers))


class _MeetDeadline(SansIOHTTPPolicy[Any, Any]):
    """The pipeline step that shortens a call's timeout to the time that is left."""

    def on_request(self, request: PipelineRequest[Any]) -> None:
        if seconds := seconds_left():
            request.context.options["read_timeout"] = min(seconds, READ_SECONDS)


class JsonApi:
    """A client for one JSON API. Paths and parameters are plain text, and are encoded here."""

    def __init__(
        self,
        endpoint: str,
        token_scope: str,
        credential: TokenCredential,
        session: requests.Session,
        *,
        clock: Callable[[], datetime],
        sleep: Callable[[float], object],
        throttle: Throttle | None = None,
        pim: PimThrottle | None = None,
        pace: Pace | None = None,
        long_waits: LongWaits | None = None,
    ) -> None:
        self._endpoint = endpoint.rstrip("/")
        self._origin = _origin(endpoint)
        if self._origin is None:
            raise ValueError("Tokens are only sent over HTTPS.")
        self._host = urlsplit(endpoint).netloc
        self._token_scope = token_scope
        self._clock = clock
        self._sleep = sleep
        self._last_date: str | None = None
        self._pim = pim
        self._pace = pace
        self._long_waits = long_waits
        self._policy = _SignAndThrottle(credential, token_scope, throttle)
        self._transport = RequestsTransport(
            session=session,
            session_owner=False,
            connection_timeout=CONNECT_SECONDS,
            read_timeout=READ_SECONDS,
        )
        self._pipeline: Pipeline[Any, Any] = Pipeline(self._transport, self._policies())

    def call(self, method: str, path: str, params: Params = None, body: Any = None) -> Any:
        """Make one call, and return the reply's JSON, or None if it has no body."""
        data = None if body is None else msgspec.json.encode(body)
        reply = self._send(method.upper(), self._url(path, params), data)
        return reply.decoded(msgspec.json.decode) if reply.body else None

    def query(self, path: str, params: Params, body: Any) -> Any:
        """Make a POST that only reads, and return the reply's JSON. A command may wait for it."""
        url, data = self._url(path, params), msgspec.json.encode(body)
        return self._waiting_out(url, lambda: self._send_once("POST", url, data)).decoded(
            msgspec.json.decode
        )

    def pages(
        self, path: str, params: Params = None, decode: Callable[[bytes], Any] = msgspec.json.decode
    ) -> list[Any]:
        """Every page of a list, each as `decode` reads the whole of its body."""
        url = self._url(path, params)
        seen = {url}
        pages = []
        while True:
            reply = self._send("GET", url)
            links = reply.decoded(_read_links)
            pages.append(reply.decoded(decode))
            url = links.arm_next or links.graph_next
            if not url:
                return pages
            if _origin(url) != self._origin:
                raise bad_reply(
                    reply.status, "has its next page on another host, which gets no token"
                )
            if url in seen or len(pages) >= MOST_PAGES:
                raise bad_reply(reply.status, "is a list whose pages never end")
            seen.add(url)

    def items(self, path: str, params: Params = None) -> list[dict[str, Any]]:
        """The items of all pages of a list."""
        return [item for page in self.pages(path, params, _read_items) for item in page.value]

    def date_header(self, path: str, params: Params = None) -> str:
        """The `Date` of the reply to a GET, even of a refusal. Raises AzureError if none comes."""
        self._last_date = None
        try:
            self._send("GET", self._url(path, params))
        except AzureError:
            if self._last_date is None:
                raise
        return self._last_date or ""

    def sdk_options(self) -> dict[str, Any]:
        """Arguments for an SDK client that shares this one's token, throttle and connections.

        Naming its policies leaves out the SDK's retries, redirects and provider registration.
        """
        return {
            "base_url": self._endpoint,
            "credential_scopes": [self._token_scope],
            "transport": self._transport,
            "policies": [_DecodeSuccess(), *self._policies()],
        }

    def wait_out(
        self, refusal: Refusal, so_far: timedelta, url: str = "", since: datetime | None = None
    ) -> timedelta:
        """In a command, wait as a throttled read is asked to. Returns how long, or zero."""
        if self._long_waits is None:
            return timedelta()
        return self._long_waits.wait(refusal, so_far, since, for_pim=is_pim(url))

    def _policies(self) -> list[Any]:
        """The steps of a new pipeline. PIM's comes late, so that it counts only calls in flight."""
        pim = [_ThrottlePim(self._pim)] if self._pim else []
        pace = [_KeepPace(self._pace)] if self._pace else []
        return [self._policy, *pim, *pace, _MeetDeadline()]

    def _url(self, path: str, params: Params) -> str:
        if {".", ".."} & set(path.split("/")):
            # The HTTP library would resolve these, and call a wider scope than the one named.
            raise NotSent(400, "InvalidPath", f"Not sent: take the . or .. out of {path!r}.")
        url = f"{self._endpoint}/{quote(path.lstrip('/'), safe='/$()', errors='replace')}"
        if not params:
            return url
        return f"{url}?{urlencode(params, quote_via=quote, safe='$', errors='replace')}"

    def _send(self, method: str, url: str, data: bytes | None = None) -> _Reply:
        """Make the call. Only a GET is retried."""
        if method != "GET":
            return self._send_once(method, url, data)
        return self._waiting_out(url, lambda: self._get(url))

    def _waiting_out(self, url: str, read: Callable[[], _Reply]) -> _Reply:
        """Make the read, and make it again for as long as a command waits out throttling."""
        started, waited = self._clock(), timedelta()
        while True:
            try:
                return read()
            except AzureError as error:
                if not (wait := self.wait_out(error.as_refusal(), waited, url, started)):
                    raise
                waited += wait

    def _get(self, url: str) -> _Reply:
        """Make a GET, and retry it while the wait is short."""
        started = self._clock()
        for usual_wait in RETRY_WAITS:
            try:
                return self._send_once("GET", url, None)
            except AzureError as error:
                wait = usual_wait if error.retry_after is None else error.retry_after
                may_be_throttled = error.status == 429 or (self._pim and error.code == NO_LICENCE)
                transient = may_be_throttled or error.code == NO_REPLY or error.status >= 500
                # A call that was slow to fail would be as slow again.
                slow = (self._clock() - started).total_seconds() > READ_SECONDS / 2
                if not transient or slow or wait > (PACED_WAIT if self._pace else SHORT_WAIT):
                    raise
                self._sleep(wait)
        return self._send_once("GET", url, None)

    def _send_once(self, method: str, url: str, data: bytes | None) -> _Reply:
        request = HttpRequest(method, url, headers={"Accept": "application/json"}, data=data)
        if data is not None:
            request.headers["Content-Type"] = "application/json"
        with as_azure_error(self._host):
            response = self._pipeline.run(request).http_response
            body = response.body()
        self._last_date = response.headers.get("Date", "")
        if response.status_code >= 300:
            raise error_from_reply(response.status_code, response.headers, body)
        return _Reply(response.status_code, body)


class _DecodeSuccess(ContentDecodePolicy):
    """Decodes only successful replies, so that an error's odd body cannot hide its status."""

    def on_response(
        self, request: PipelineRequest[Any], response: PipelineResponse[Any, Any]
    ) -> None:
        if response.http_response.status_code < 300:
            super().on_response(request, response)


def _origin(url: str) -> _Origin | None:
    """The host and port of a plain HTTPS URL, or None for any other."""
    try:
        parts = urlsplit(url)
        # URL parsers disagree about where the host ends when these are in it.
        if parts.scheme != "https" or not parts.hostname or {"@", "\\"} & set(parts.netloc):
            return None
        return _Origin(parts.hostname, parts.port or 443)
    except ValueError:
        return None
