"""A loopback HTTP server that records requests, and either answers them or passes them on."""

import http.client
import threading
import time
from contextlib import closing
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    target: str
    headers: dict  # names in lower case
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def is_commit(self):
        return self.method == "PUT" and self.path.endswith(".json") and "/_delta_log/" in self.path

    @property
    def is_listing(self):
        return "list-type" in self.query or self.query.get("comp") == "list"


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None  # the connection closes after this many bytes of the body
    states_length: bool = True


def error_reply(status, code, **headers):
    body = f"<Error><Code>{code}</Code><Message>Made by the proxy.</Message></Error>"
    return Reply(status, body.encode(), headers)


def exchange(connection, request):
    """The Host header is passed on unchanged, since signatures cover it."""
    connection.request(request.method, request.target, request.body, request.headers)
    reply = connection.getresponse()
    headers = {name.lower(): text for name, text in reply.getheaders()}
    return Reply(reply.status, reply.read(), headers)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    upstream = None

    def log_message(self, *_):
        pass

    def forward(self, request):
        for may_retry in (True, False):
            self.upstream = self.upstream or http.client.HTTPConnection(*self.server.proxy.upstream)
            try:
                return exchange(self.upstream, request)
            except ConnectionError:
                self.upstream.close()
                if not may_retry:
                    raise

    def send(self, reply):
        headers = dict(reply.headers)
        for name in ("transfer-encoding", "connection", "keep-alive"):
            headers.pop(name, None)
        if self.command != "HEAD" or "content-length" not in headers:
            headers["content-length"] = len(reply.body)
        if not reply.states_length:
            del headers["content-length"]
        self.send_response_only(reply.status)
        for name, text in headers.items():
            self.send_header(name, text)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(memoryview(reply.body)[: reply.cut_at])
        self.close_connection = reply.cut_at is not None or not reply.states_length

    def serve(self):
        proxy = self.server.proxy
        length = int(self.headers.get("content-length", 0))
        headers = {name.lower(): text for name, text in self.headers.items()}
        request = Request(self.command, self.path, headers, self.rfile.read(length))
        self.close_connection = True
        if len(request.body) < length:
            return
        kept_body = request.body if length < 65536 else b""
        proxy.requests.append(Request(request.method, request.target, dict(headers), kept_body))
        time.sleep(proxy.delay)
        if reply := proxy.rule(request, self.forward):
            self.send(reply)

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = serve

    def handle(self):
        self.server.proxy.connections += 1
        try:
            super().handle()
        except ConnectionError:
            pass
        finally:
            if self.upstream:
                self.upstream.close()


class Listener(ThreadingHTTPServer):
    request_queue_size = 256


def pass_on(request, forward):
    return forward(request)


class Proxy:
    """A context manager. `rule(request, forward)` gives the Reply, or None to hang up."""

    def __init__(self, upstream_port=None, rule=pass_on, delay=0.0):
        self.upstream = ("127.0.0.1", upstream_port)
        self.rule, self.delay = rule, delay
        self.requests, self.connections, self.faults = [], 0, 0
        self.stopping = threading.Event()

    def __enter__(self):
        self.listener = Listener(("127.0.0.1", 0), Handler)
        self.listener.proxy = self
        self.url = f"http://127.0.0.1:{self.listener.server_port}"
        threading.Thread(target=self.listener.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.listener.shutdown()
        self.listener.server_close()

    def inject(self, matches, fault, times=1):
        """Applies the rule `fault` to the next `times` matching requests; None means to all."""
        otherwise, lock, applied = self.rule, threading.Lock(), []

        def rule(request, forward):
            with lock:
                chosen = matches(request) and (times is None or len(applied) < times)
                if chosen:
                    applied.append(True)
                    self.faults += 1
            return (fault if chosen else otherwise)(request, forward)

        self.rule = rule

    def heal(self):
        self.rule = pass_on

    def deliver(self, request):
        """Sends a recorded request to the server, as a slow network might."""
        with closing(http.client.HTTPConnection(*self.upstream)) as connection:
            return exchange(connection, request)
