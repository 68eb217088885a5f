"""Commands through the fault proxy: nothing is lost or doubled, and no failure reads as absence."""

import json
import os
import random
import re
import signal
import threading
from dataclasses import replace
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from servers import faults
from servers.stores import BUCKET
from support.peers import delta_rows

on_s3 = pytest.mark.parametrize("server", ["minio"], indirect=True)


@pytest.fixture
def started(loads, proxy, monkeypatch):
    """A table with one row, at version 0."""
    monkeypatch.setenv("TBL_HTTP_ATTEMPTS", "3")
    loads.write("append", "id|1")
    proxy.requests.clear()
    return loads


def is_commit(request):
    return request.is_commit


def is_data(request):
    return request.path.endswith(".parquet")


def reads_commit_one(request):
    return request.method == "GET" and request.path.endswith("01.json")


def ids(server, table):
    """delta-rs goes round the proxy, whose threads cannot run while it holds Python's lock."""
    with patch.dict(os.environ, server.env()):
        return sorted(row["id"] for row in delta_rows(table))


def data_files(server, table):
    return [name for name in server.list(table) if name.endswith(".parquet")]


def test_a_commit_lands_once_whatever_happens_to_its_first_attempt(started, proxy, server, table):
    troubles = [
        faults.lose_request,
        faults.lose_reply,
        faults.throttle,
        faults.fail_after_acting,
        faults.error_inside_200,
        faults.answer(409, "ConditionalRequestConflict"),
    ]
    for version, trouble in enumerate(troubles, 1):
        proxy.requests.clear()
        proxy.inject(is_commit, trouble)
        assert started.write("append", f"id|{version + 1}")["version"] == version
        attempts = [(request.path, request.body) for request in proxy.requests if request.is_commit]
        assert len(attempts) == 2 and attempts[0] == attempts[1]
    assert ids(server, table) == list(range(1, len(troubles) + 2))


def test_when_every_reply_is_lost_the_commit_is_read_back(started, proxy, server, table):
    proxy.inject(is_commit, faults.lose_reply, times=None)
    assert started.write("append", "id|2")["version"] == 1
    assert ids(server, table) == [1, 2]


def test_a_rival_that_wins_during_a_lost_request_is_not_taken_for_us(started, proxy, server, table):
    def let_a_rival_in(request, forward):
        started.write("append", "id|3")

    proxy.inject(is_commit, let_a_rival_in)
    assert started.write("append", "id|2")["version"] == 2
    assert ids(server, table) == [1, 2, 3]


@on_s3
def test_a_version_that_cleanup_frees_during_the_commit_is_not_lost(
    started, proxy, server, tblctl, table
):
    def overtake(request):
        for _ in range(2):
            started.write("append", f"id|{tblctl.count(table) + 100}")
        tblctl("checkpoint", table)
        assert f"_delta_log/{request.path.rpartition('/')[2]}" not in server.list(table)

    def before(request, forward):
        overtake(request)
        return forward(request)

    def after(request, forward):
        reply = forward(request)
        overtake(request)
        return reply

    tblctl("alter", table, "--property", "delta.logRetentionDuration=interval 0 seconds")
    proxy.inject(is_commit, before)
    assert started.write("append", "id|2")["version"] == 4
    proxy.inject(is_commit, after)
    assert started.write("append", "id|3")["version"] == 5
    assert ids(server, table) == [1, 2, 3, 101, 102, 105, 106]
    proxy.inject(is_commit, before)
    assert "may not count" in tblctl.fails(6, "alter", table, "--property", "owner=Ann")


def test_the_outcome_is_unknown_only_when_reading_back_fails_too(
    started, proxy, server, tblctl, table
):
    def land_then_go_dark(request, forward):
        forward(request)
        proxy.inject(reads_commit_one, faults.answer(500, "InternalError"), times=None)

    proxy.inject(is_commit, land_then_go_dark, times=None)
    assert "01.json" in tblctl.fails(6, "append", table, started.file("id|2"))
    proxy.heal()
    assert ids(server, table) == [1, 2]


def test_a_commit_that_may_still_arrive_keeps_its_files(started, proxy, server, tblctl, table):
    proxy.inject(is_commit, faults.lose_request, times=None)
    assert "may still arrive" in tblctl.fails(6, "append", table, started.file("id|2"))
    late = [request for request in proxy.requests if request.is_commit]
    assert len({request.path for request in late}) == 1
    proxy.heal()
    assert proxy.deliver(late[0]).status < 300
    assert ids(server, table) == [1, 2]


def test_a_throttled_commit_certainly_failed_and_leaves_nothing(started, proxy, server, table):
    proxy.inject(is_commit, faults.throttle, times=None)
    assert "SlowDown" in started.refused(5, "append", "id|2")
    assert len(data_files(server, table)) == 1


def test_no_commit_follows_a_failed_upload(started, proxy):
    proxy.inject(
        lambda request: is_data(request) and request.method == "PUT", faults.error_inside_200, None
    )
    assert "cannot write" in started.refused(5, "append", "id|2")
    assert not any(map(is_commit, proxy.requests))


def test_a_store_that_ignores_the_condition_is_refused(started, proxy, server, table):
    def overwrite(request, forward):
        server.put(
            f"{server.url_scheme}://{request.path[request.path.index(BUCKET) :]}", request.body
        )
        return faults.Reply(200 if server.name == "s3" else 201)

    proxy.inject(lambda request: "if-none-match" in request.headers, overwrite, times=None)
    assert "does not honour conditional writes" in started.refused(5, "append", "id|2")
    assert started.rows() == [(1,)]
    assert len(data_files(server, table)) == 1


@pytest.mark.parametrize(("status", "code"), [(403, "AccessDenied"), (500, "Oops"), (404, "")])
def test_a_failure_is_never_taken_for_a_new_table(started, proxy, tblctl, table, status, code):
    proxy.inject(
        lambda request: request.method in ("GET", "HEAD"), faults.answer(status, code), None
    )
    assert f"HTTP {status}" in tblctl.fails(5, "append", table, started.file("id|2"))
    assert not any(request.method == "PUT" for request in proxy.requests)


def test_a_missing_bucket_is_named(tblctl, server, loads):
    location = f"{server.url_scheme}://absent/t"
    assert "'absent' does not exist" in tblctl.fails(5, "append", location, loads.file("id|1"))


def test_a_listing_that_is_not_whole_is_not_the_end_of_the_log(
    started, proxy, server, tblctl, table
):
    started.write("append", "id|2")
    damages = [lambda body: body[: body.rindex(b"</")]]
    if server.name == "s3":
        damages.append(lambda body: body.replace(b">false</IsTruncated>", b">true</IsTruncated>"))
    for damage in damages:
        proxy.inject(lambda request: request.is_listing, faults.edit_body(damage), times=None)
        assert "cannot list" in tblctl.fails(5, "scan", table)
        proxy.heal()


def test_an_empty_page_does_not_end_a_listing(started, proxy, server):
    started.write("append", "id|2")

    def empty_page_first(request, forward):
        if {"continuation-token", "marker"} & set(request.query):
            fresh = re.sub(r"(continuation-token|marker)=next&?", "", request.target)
            return forward(server.resigned(replace(request, target=fresh), page_size=1000))
        if server.name == "s3":
            more = (
                "<IsTruncated>true</IsTruncated><NextContinuationToken>next</NextContinuationToken>"
            )
            return faults.Reply(200, f"<ListBucketResult>{more}</ListBucketResult>".encode())
        page = b"<EnumerationResults><Blobs/><NextMarker>next</NextMarker></EnumerationResults>"
        return faults.Reply(200, page)

    proxy.inject(lambda request: request.is_listing, empty_page_first, times=None)
    assert started.rows() == [(1,), (2,)]


def test_a_commit_cut_at_a_line_break_is_not_read(started, proxy, tblctl, table):
    def cut_silently(request, forward):
        reply = forward(request)
        return replace(reply, cut_at=reply.body.rindex(b"\n", 0, -1) + 1, states_length=False)

    proxy.inject(lambda request: request.path.endswith("00.json"), cut_silently, times=None)
    assert "no whole reply" in tblctl.fails(5, "scan", table)


def test_the_wrong_range_is_not_taken_for_data(started, proxy, tblctl, table):
    def shifted(request, forward):
        reply = forward(request)
        first, last, total = map(int, re.findall(r"\d+", reply.headers["content-range"]))
        reply.headers["content-range"] = f"bytes {first + 1}-{last + 1}/{total}"
        return reply

    for trouble in (shifted, faults.short_range):
        proxy.inject(is_data, trouble, times=None)
        assert "not the range that was asked for" in tblctl.fails(5, "scan", table)
        proxy.heal()


@on_s3
def test_a_stall_times_out_and_is_tried_again(started, proxy, tblctl, table):
    proxy.inject(is_data, lambda request, forward: proxy.stopping.wait() and None)
    assert tblctl.scan(table, env={"TBL_HTTP_TIMEOUT": 1}) == [{"id": 1}]
    assert proxy.faults == 1


@on_s3
def test_an_interrupt_ends_a_stalled_write_and_commits_nothing(started, proxy, tblctl, table):
    stalled = threading.Event()

    def stall(request, forward):
        stalled.set()
        proxy.stopping.wait()

    proxy.inject(is_data, stall)
    process = tblctl.start("append", table, started.file("id|2"), env={"TBL_HTTP_TIMEOUT": 600})
    assert stalled.wait(60)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode != 0 and tblctl.version(table) == 0


@on_s3
def test_a_failed_upload_in_parts_is_aborted(started, proxy, server, tblctl, table, tmp_path):
    noise = random.Random(1)
    blobs = pa.table({"id": range(150), "blob": [noise.randbytes(65536) for _ in range(150)]})
    pq.write_table(blobs, tmp_path / "blobs.parquet")
    proxy.inject(
        lambda request: request.method == "POST" and "uploadId" in request.query,
        faults.error_inside_200,
        times=None,
    )
    assert "InternalError" in tblctl.fails(5, "append", f"{table}2", "blobs.parquet")
    assert proxy.faults and not any(map(is_commit, proxy.requests))
    assert not server.unfinished_uploads(f"{table}2")


@on_s3
def test_a_bucket_in_another_region_is_followed(started, proxy, tblctl, table):
    def is_for_elsewhere(request):
        return "/eu-west-3/" in request.headers["authorization"]

    moved = faults.answer(301, "PermanentRedirect", **{"x-amz-bucket-region": "us-east-1"})
    proxy.inject(is_for_elsewhere, moved, times=None)
    printed = tblctl("scan", table, "--format", "jsonl", env={"AWS_REGION": "eu-west-3"}).stdout
    assert json.loads(printed) == {"id": 1} and proxy.faults
