"""The store's own unit tests, on each server: plainly, and through each kind of trouble."""

import hashlib
import subprocess

from servers import faults
from support.cli import ROOT, environment


def run_contract(table, suite="store"):
    done = subprocess.run(
        [ROOT / "build" / "asan" / "unit", suite],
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
        assert not server.unfinished_uploads(table)


FAULTS = [
    faults.lose_request,
    faults.lose_reply,
    faults.throttle,
    faults.fail_after_acting,
    faults.cut_body,
    faults.error_inside_200,
    faults.short_range,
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


def test_running_out_of_memory_leaks_nothing_and_misreports_no_commit(table):
    run_contract(table, "store_memory")
