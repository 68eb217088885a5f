"""The store's own unit tests, on each server: plainly, and through each kind of trouble."""

import hashlib
import subprocess
from dataclasses import replace

from servers.proxy import Reply, error_reply
from support.cli import ROOT, environment


def run_contract(table):
    done = subprocess.run(
        [ROOT / "build" / "asan" / "unit", "store"],
        env=environment({"TBL_TEST_STORE": table}),
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def is_server_copy(request):
    return "x-amz-copy-source" in request.headers or "x-ms-copy-source" in request.headers


def test_the_contract_holds_in_pages_of_one_and_two(server, proxy, table):
    pages = []

    def in_short_pages(request, forward):
        pages.append(request)
        return forward(server.resigned(request, page_size=1 + len(pages) % 2))

    proxy.inject(lambda request: request.is_listing, in_short_pages, times=None)
    run_contract(table)
    assert any({"continuation-token", "marker"} & set(page.query) for page in pages)
    assert any(map(is_server_copy, proxy.requests))
    assert proxy.connections < len(proxy.requests) / 2
    if server.name == "s3":
        assert not server.client.list_multipart_uploads(Bucket="lake").get("Uploads")


def lose_request(request, forward):
    return None


def lose_reply(request, forward):
    forward(request)


def throttle(request, forward):
    return error_reply(503, "SlowDown")


def fail_after_acting(request, forward):
    forward(request)
    return error_reply(500, "InternalError")


def cut_body(request, forward):
    reply = forward(request)
    return replace(reply, cut_at=len(reply.body) // 2)


def error_inside_200(request, forward):
    if request.method in ("PUT", "POST") or request.is_listing:
        return error_reply(200, "InternalError")
    return forward(request)


def short_range(request, forward):
    reply = forward(request)
    return Reply(206, reply.body[:-1], reply.headers) if reply.status == 206 else reply


FAULTS = [
    lose_request,
    lose_reply,
    throttle,
    fail_after_acting,
    cut_body,
    error_inside_200,
    short_range,
]


def test_the_contract_holds_when_first_attempts_go_wrong(proxy, table):
    seen = set()

    def first_attempt_fails(request, forward):
        identity = (request.method, request.target, request.headers.get("range"))
        if identity in seen:
            return forward(request)
        seen.add(identity)
        choice = int.from_bytes(hashlib.md5(repr(identity).encode()).digest()[:4], "big")
        return FAULTS[choice % len(FAULTS)](request, forward)

    proxy.rule = first_attempt_fails
    run_contract(table)
    assert len(proxy.requests) > len(seen) * 1.3
