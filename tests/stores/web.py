"""A web server of static files, with ranges, ETags, and optionally TLS, index pages and a guard."""

import base64
import hashlib
import html
import re
import ssl
import subprocess
from abc import abstractmethod
from dataclasses import dataclass
from email.utils import formatdate
from pathlib import Path
from urllib.parse import quote

from listener import Listener, Reply, Request, Wire


@dataclass
class Certificate:
    """Self-signed, so `file` is also the authority that a client has to trust."""

    file: Path
    key: Path

    @staticmethod
    def make(folder: Path, names: str = "IP:127.0.0.1,DNS:localhost") -> "Certificate":
        made = Certificate(folder / "certificate.pem", folder / "key.pem")
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        command += ["-days", "2", "-subj", "/CN=shardscope tests", "-addext", f"subjectAltName={names}"]
        subprocess.run([*command, "-out", made.file, "-keyout", made.key], check=True, capture_output=True)
        return made

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.file, self.key)
        return context


def file_reply(request: Request, file: Path, etag: str) -> Reply:
    """Honours one range, If-Match and If-Range. The range is held in memory."""
    size = file.stat().st_size
    headers = {"ETag": etag, "Accept-Ranges": "bytes", "Last-Modified": formatdate(file.stat().st_mtime, usegmt=True)}
    if not {etag, "*"} & {tag.strip() for tag in request.headers.get("if-match", "*").split(",")}:
        return Reply(412)
    status, start, end = 200, 0, size
    ends = re.fullmatch(r"bytes=(\d*)-(\d*)", request.range or "")
    if ends and any(ends.groups()) and request.headers.get("if-range", etag) == etag:
        status, start = 206, int(ends[1]) if ends[1] else max(0, size - int(ends[2]))
        end = min(size, int(ends[2]) + 1) if all(ends.groups()) else size
        if start >= end:
            return Reply(416, {"Content-Range": f"bytes */{size}"})
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
    headers |= {"Content-Type": "application/octet-stream", "Content-Length": str(end - start)}
    with file.open("rb") as stream:
        stream.seek(start)
        return Reply(status, headers, b"" if request.method == "HEAD" else stream.read(end - start))


class Site(Listener):
    """Answers GET and HEAD."""

    def __init__(self, certificate: Certificate | None = None) -> None:
        super().__init__(certificate.context() if certificate else None)

    @abstractmethod
    def reply(self, request: Request) -> Reply: ...

    def _converse(self, client: Wire) -> None:
        while True:
            with self._next_request(client) as request:
                if request.method not in ("GET", "HEAD"):
                    return client.send_reply(request, Reply(405, {"Connection": "close"}))
                client.send_reply(request, self.reply(request))


class WebServer(Site):
    """`signature` is a query that each request has to carry, and `login` is `USER:PASSWORD`.

    `redirects` maps a path to the Location that answers it.
    """

    def __init__(
        self,
        folder: Path,
        *,
        index: bool = False,
        certificate: Certificate | None = None,
        signature: str | None = None,
        login: str | None = None,
    ) -> None:
        super().__init__(certificate)
        self.folder, self.index, self.signature, self.login = Path(folder), index, signature, login
        self.redirects: dict[str, str] = {}

    def reply(self, request: Request) -> Reply:
        basic = self.login and f"Basic {base64.b64encode(self.login.encode()).decode()}"
        if basic and request.headers.get("authorization") != basic:
            return Reply(401, {"WWW-Authenticate": 'Basic realm="tests"'})
        if self.signature and request.target.partition("?")[2] != self.signature:
            return Reply(403)
        if request.path in self.redirects:
            return Reply(302, {"Location": self.redirects[request.path]})
        path = self.folder / request.path.lstrip("/")
        if ".." in request.path.split("/"):
            return Reply(400)
        if path.is_file() and not request.path.endswith("/"):
            stat = path.stat()
            version = hashlib.sha256(f"{stat.st_ino} {stat.st_mtime_ns} {stat.st_size}".encode())
            return file_reply(request, path, f'"{version.hexdigest()[:32]}"')
        if not (self.index and path.is_dir()):
            return Reply(404)
        if not request.path.endswith("/"):
            return Reply(301, {"Location": quote(request.path) + "/"})
        names = ["../", *sorted(entry.name + "/" * entry.is_dir() for entry in path.iterdir())]
        links = "".join(f'<a href="{quote(name)}">{html.escape(name)}</a>\n' for name in names)
        return Reply(200, {"Content-Type": "text/html; charset=utf-8"}, f"<html><pre>{links}</pre></html>".encode())
