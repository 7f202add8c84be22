"""What the proxy can do to a request, and rules that choose when."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

from listener import Reply, Request


@dataclass(frozen=True)
class Fault:
    # Called before anything is forwarded, to kill a client or to race it.
    before: Callable[[Request], object] | None = None
    # Called once the server has answered, before the client hears of it.
    after: Callable[[Request], object] | None = None
    # Sent in the place of the server's answer. The server never sees the request.
    reply: Reply | None = None
    # Resets the connection. The server never sees the request.
    reset: bool = False
    # Resets the connection once the server has done the work.
    lose_answer: bool = False
    # Closes the connection after this many bytes of the answer's body.
    cut_after: int | None = None
    # Goes silent until the client leaves: before the answer, or after `cut_after` bytes of its body.
    stall: bool = False
    # The server does not get this header. S3 refuses such a request if the header was signed.
    ignore_range: bool = False
    # Likewise for If-Match and its kin, and for GCS's conditions in the query.
    drop_conditions: bool = False
    # Added to both ends of the answer's Content-Range.
    shift_range: int = 0
    # Taken off the end of the body and off Content-Length, so that the answer is well formed.
    short_by: int = 0


Rule = Callable[[Request], Fault | None]


def status(code: int, headers: dict[str, str] | None = None, body: bytes = b"") -> Fault:
    return Fault(reply=Reply(code, headers or {}, body))


def s3_error(code: int, name: str, message: str = "", headers: dict[str, str] | None = None) -> Fault:
    body = f'<?xml version="1.0" encoding="UTF-8"?>\n<Error><Code>{name}</Code><Message>{message}</Message></Error>'
    return status(code, {"Content-Type": "application/xml"} | (headers or {}), body.encode())


def first(count: int, fault: Fault, when: Callable[[Request], object] = lambda _: True, skip: int = 0) -> Rule:
    """Applies a fault to `count` of the requests that match, after letting `skip` of them pass."""
    seen = itertools.count()
    return lambda request: fault if when(request) and skip <= next(seen) < skip + count else None
