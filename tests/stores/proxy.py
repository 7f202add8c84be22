"""A reverse proxy that adds latency and faults, and logs each request.

    with Proxy(server.url, latency=0.03) as proxy:
        proxy.rule = first(2, status(429, {"Retry-After": "1"}), when=lambda request: request.range)
"""

import fcntl
import os
import re
import select
import socket
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import NoReturn
from urllib.parse import urlsplit

from faults import Fault, Rule
from listener import Headers, Listener, Request, Wire

PIPE_BYTES = 1 << 18
UNTIL_CLOSED = 1 << 62


class Link:
    """The way to the server for one client's connection. Bodies go through a pipe, and so stay in the kernel."""

    def __init__(self, url: str) -> None:
        self.address = urlsplit(url)
        self.server: Wire | None = None
        self.pipe_out, self.pipe_in = os.pipe()
        with suppress(OSError):
            fcntl.fcntl(self.pipe_in, fcntl.F_SETPIPE_SZ, PIPE_BYTES)

    def connect(self) -> Wire:
        if self.server and is_readable(self.server):
            self.disconnect()
        if not self.server:
            self.server = Wire(socket.create_connection((self.address.hostname, self.address.port)))
        return self.server

    def disconnect(self) -> None:
        if self.server:
            self.server.socket.close()
        self.server = None

    def close(self) -> None:
        self.disconnect()
        os.close(self.pipe_out)
        os.close(self.pipe_in)

    def move(self, source: Wire, sink: Wire | None, size: int) -> Iterator[int]:
        """Yields the size of each piece that it passes on. With no sink, or once the server hangs up, it drops them."""
        while size:
            spliced = sink is not None and not source.unread
            if not spliced:
                moved = len(data := source.take(size))
            elif not (moved := os.splice(source.socket.fileno(), self.pipe_in, min(size, PIPE_BYTES))):
                raise ConnectionResetError
            size -= moved
            yield moved
            try:
                if sink and not spliced:
                    sink.socket.sendall(data)
                while sink and spliced and moved:
                    moved -= os.splice(self.pipe_out, sink.socket.fileno(), moved)
            except ConnectionError:
                if sink is not self.server:
                    raise
                # A server may refuse an upload before its end, and the client is still owed that answer.
                while spliced and moved:
                    moved -= len(os.read(self.pipe_out, moved))
                sink = None

    def move_body(self, source: Wire, sink: Wire | None, size: int | None, most: int = UNTIL_CLOSED) -> Iterator[int]:
        """Passes on at most `most` bytes of a body, which is chunked if it has no size."""

        def pass_line() -> str:
            line = source.until(b"\r\n")
            if sink:
                with suppress(ConnectionError):
                    sink.socket.sendall(f"{line}\r\n".encode("latin-1"))
            return line

        if size is not None:
            yield from self.move(source, sink, min(size, most))
            return
        while size := int(pass_line().partition(";")[0], 16):
            yield from self.move(source, sink, min(size, most))
            if (most := most - size) <= 0:
                return
            pass_line()
        while pass_line():
            pass


def is_readable(wire: Wire) -> bool:
    poll = select.poll()
    poll.register(wire.socket, select.POLLIN)
    return bool(poll.poll(0))


def body_size(headers: Headers, otherwise: int) -> int | None:
    return None if "chunked" in headers.get("transfer-encoding", "") else int(headers.get("content-length", otherwise))


def reset(client: Wire) -> NoReturn:
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    raise ConnectionAbortedError


def stall(client: Wire) -> NoReturn:
    while True:
        client.take(1 << 16)


def forwarded_head(request: Request, fault: Fault) -> tuple[str, Headers]:
    target, headers = request.target, dict(request.headers)
    if fault.ignore_range:
        headers.pop("range", None)
    if fault.drop_conditions:
        headers = {name: value for name, value in headers.items() if not name.startswith(("if-", "x-goog-if-"))}
        path, _, query = target.partition("?")
        kept = "&".join(field for field in query.split("&") if not re.match(r"if\w+Match=", field))
        target = f"{path}?{kept}" if kept else path
    return f"{request.method} {target} HTTP/1.1", headers


class Proxy(Listener):
    """`latency`, in seconds, and `rule` may be changed at any time. The rule is called in each connection's thread."""

    def __init__(self, upstream: str, latency: float = 0, rule: Rule | None = None) -> None:
        super().__init__()
        self.upstream, self.latency, self.rule = upstream, latency, rule

    def _converse(self, client: Wire) -> None:
        with closing(Link(self.upstream)) as link:
            while True:
                with self._next_request(client) as request:
                    rule = self.rule
                    fault = (rule and rule(request)) or Fault()
                    self._closed.wait(self.latency)
                    self._forward(client, link, request, fault)
                    if fault.reply:
                        client.send_reply(request, fault.reply)
                    else:
                        self._answer(client, link, request, fault)

    def _forward(self, client: Wire, link: Link, request: Request, fault: Fault) -> None:
        if fault.before:
            fault.before(request)
        if fault.reset:
            reset(client)
        if fault.stall and fault.cut_after is None:
            stall(client)
        if request.headers.get("expect", "").lower() == "100-continue":
            client.send_head("HTTP/1.1 100 Continue", {})
        server = None if fault.reply else link.connect()
        if server:
            server.send_head(*forwarded_head(request, fault))
        for moved in link.move_body(client, server, body_size(request.headers, 0)):
            request.bytes_up += moved

    def _answer(self, client: Wire, link: Link, request: Request, fault: Fault) -> None:
        server = link.server
        assert server
        status = 100
        while status < 200:
            first, headers = server.read_head()
            status = int(first[1])
        if fault.after:
            fault.after(request)
        if fault.lose_answer:
            reset(client)
        size = 0 if request.method == "HEAD" or status in (204, 304) else body_size(headers, UNTIL_CLOSED)
        if fault.shift_range and (ends := re.fullmatch(r"bytes (\d+)-(\d+)(/.*)", headers.get("content-range", ""))):
            low, high = (int(end) + fault.shift_range for end in ends.group(1, 2))
            headers["content-range"] = f"bytes {low}-{high}{ends[3]}"
        if fault.short_by and size and "content-length" in headers:
            size = max(0, size - fault.short_by)
            headers["content-length"] = str(size)
        client.send_status(request, status, headers)
        for moved in link.move_body(server, client, size, UNTIL_CLOSED if fault.cut_after is None else fault.cut_after):
            request.bytes_down += moved
        was_cut = request.bytes_down == fault.cut_after != size
        if was_cut and fault.stall:
            stall(client)
        if was_cut or headers.get("connection") == "close":
            raise ConnectionAbortedError
        if fault.short_by:
            link.disconnect()
