"""The reference table on MinIO, behind a proxy that adds 20 ms to each request and counts them."""

import os
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import cast
from unittest.mock import patch

from bench.contenders import delta_upsert, our_upsert
from bench.harness import ROOT, Bench, Contender, Job, Measurement
from bench.jobs import reads
from tests.servers.proxy import Proxy
from tests.servers.stores import Minio
from tests.support.no_cloud import no_cloud

LATENCY_SECONDS = 0.020


def for_each(action: Callable[[str], object], names: set[str]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(action, names))


def on_minio(local: Contender, goal: float | None) -> Contender:
    """Uploads the starting table, runs there, and downloads what is new for checking."""

    def run(bench: Bench, table: Path) -> Measurement:
        subprocess.run([ROOT / "tools" / "setup-servers", "minio"], check=True)
        with no_cloud(), Minio() as server, Proxy(server.port, delay=LATENCY_SECONDS) as proxy:
            url = server.new_location()
            names = {str(path.relative_to(table)) for path in table.rglob("*") if path.is_file()}
            for_each(lambda name: server.put(f"{url}/{name}", (table / name).read_bytes()), names)
            with patch.dict(os.environ, server.env(proxy.url)):
                measured = local.run(bench, cast(Path, url))

            def download(name: str) -> None:
                (table / name).parent.mkdir(exist_ok=True)
                (table / name).write_bytes(server.get(f"{url}/{name}"))

            for_each(download, set(server.list(url)) - names)
            return replace(measured, requests=len(proxy.requests))

    return replace(local, run=run, goal=goal)


def job(name: str, title: str, ours: Contender, theirs: Contender) -> Job:
    contenders = [on_minio(ours, None), on_minio(theirs, 2)]
    return Job(f"s3-{name}", f"S3 at 20 ms: {title}", contenders, "s3", memory_goal_mb=512)


JOBS = [
    *(
        job(read.name, read.title, *read.contenders[:2])
        for read in reads.JOBS
        if read.name in ("scan", "count", "lookup")
    ),
    *(
        job(f"upsert-{kind}", f"upsert, {kind}", our_upsert(source), delta_upsert(source, 2))
        for kind, source in (("scattered", "scattered.parquet"), ("recent", "recent.parquet"))
    ),
]
