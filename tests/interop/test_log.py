"""Replay, checkpoints, features and time travel, against delta-rs and logs written by the test."""

import json
import os
import shutil
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from support.delta_log import actions, age, commit, drop_commits, log_file
from support.loads import Loads
from support.peers import delta_rows, delta_write, unordered


@pytest.fixture
def local(tblctl, table_folder, write_file):
    return Loads(tblctl, table_folder, write_file)


def foreign(table, versions):
    for number in range(versions):
        delta_write(table, [{"id": number}], mode="append")


def ids(tblctl, table, *options):
    return sorted(row["id"] for row in tblctl.scan(table, *options))


@pytest.mark.parametrize("damage", ["missing", "empty", "cut off"])
def test_a_damaged_commit_is_never_skipped(tblctl, table_folder, damage):
    foreign(table_folder, 3)
    path = log_file(table_folder, 1)
    if damage == "missing":
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: -20 if damage == "cut off" else 0])
    assert path.name in tblctl.fails(5, "scan", table_folder)
    assert ids(tblctl, table_folder, "--version", 0) == [0]


def test_unknown_actions_fields_and_files_are_passed_over(tblctl, table_folder):
    foreign(table_folder, 2)
    (add,) = actions(table_folder, 1, "add")
    odd = {**add, "tags": None, "future": [{"x": 1}]}
    commit(table_folder, 1, {"commitInfo": [1]}, {"future": {}}, {"add": odd, "remove": None})
    for suffix in ("crc", "json.tmp", "00000000000000000009.compacted.json"):
        log_file(table_folder, 2, suffix).write_text("rubbish")
    assert ids(tblctl, table_folder) == [0, 1]
    assert tblctl.rows("history", table_folder)[0]["operation"] is None


def test_a_remove_matches_any_spelling_of_the_path(tblctl, table_folder):
    foreign(table_folder, 2)
    (add,) = actions(table_folder, 0, "add")
    commit(
        table_folder, 2, {"remove": {"path": add["path"].replace("-", "%2d"), "dataChange": True}}
    )
    assert ids(tblctl, table_folder) == [1]


def test_a_compacted_file_stands_in_for_its_commits(tblctl, table_folder):
    foreign(table_folder, 4)
    adds = [{"add": actions(table_folder, version, "add")[0]} for version in (1, 2)]
    commit(table_folder, 1, *adds, suffix=f"{2:020}.compacted.json")
    log_file(table_folder, 2).unlink()
    assert ids(tblctl, table_folder) == [0, 1, 2, 3]


def test_the_latest_txn_version_counts_and_keeps_all_its_digits(local):
    big = 2**53 + 1
    local.write("append", "id|1", "--txn", f"app:{2**63 - 1}")
    commit(local.table, 1, {"txn": {"appId": "app", "version": big}})
    local.tblctl("checkpoint", local.table)
    drop_commits(local.table, 0)
    assert not local.write("append", "id|2", "--txn", f"app:{big}")["committed"]
    assert local.write("append", "id|3", "--txn", f"app:{big + 1}")["committed"]
    assert DeltaTable(local.table).transaction_version("app") == big + 1


@pytest.mark.parametrize("hint", [None, "{", '{"version": 0}', '{"version": 99}'])
def test_the_checkpoint_hint_is_only_a_hint(tblctl, table_folder, hint):
    foreign(table_folder, 3)
    DeltaTable(table_folder).create_checkpoint()
    drop_commits(table_folder, 1)
    path = table_folder / "_delta_log" / "_last_checkpoint"
    path.unlink()
    if hint:
        path.write_text(hint)
    assert ids(tblctl, table_folder) == [0, 1, 2]
    assert "earliest that is kept is 2" in tblctl.fails(5, "scan", table_folder, "--version", 1)


def test_a_partial_or_damaged_checkpoint_is_not_trusted(tblctl, table_folder):
    foreign(table_folder, 3)
    DeltaTable(table_folder).create_checkpoint()
    whole = log_file(table_folder, 2, "checkpoint.parquet")
    part = log_file(table_folder, 2, "checkpoint.0000000001.0000000002.parquet")
    pq.write_table(pq.read_table(whole).slice(0, 1), part)
    assert ids(tblctl, table_folder) == [0, 1, 2]
    whole.write_bytes(whole.read_bytes()[:-9])
    assert ids(tblctl, table_folder) == [0, 1, 2]
    drop_commits(table_folder, 0)
    assert whole.name in tblctl.fails(5, "scan", table_folder)


@pytest.mark.parametrize(
    "properties",
    [
        [],
        ["delta.checkpoint.writeStatsAsStruct=true", "delta.checkpoint.writeStatsAsJson=false"],
        ["delta.enableDeletionVectors=true", "delta.checkpointPolicy=v2"],
        ["delta.columnMapping.mode=name", "delta.checkpoint.writeStatsAsStruct=true"],
    ],
)
def test_a_checkpoint_replays_as_its_commits_do(local, properties):
    tblctl, table = local.tblctl, local.table
    flags = [word for text in properties for word in ("--property", text)]
    rows = "|".join(f"{n},{['a b', ''][n % 2]},2024-03-01T09:30:00.{n:06}Z" for n in range(400))
    local.write("append", f"id,p,t|{rows}", "--partition-by", "p", *flags)
    local.write("delete", None, "--where", "id = 2")
    before = tblctl.rows("files", table), unordered(delta_rows(table))
    tblctl("checkpoint", table)
    drop_commits(table, 1)
    assert (tblctl.rows("files", table), unordered(delta_rows(table))) == before
    assert tblctl.count(table, "--where", "t >= '2024-03-01T09:30:00.000399Z'") == 1
    stored = pq.read_table(log_file(table, 1, "checkpoint.parquet"))
    fields = {field.name for field in stored.schema.field("add").type}
    assert ("stats_parsed" in fields) == any("AsStruct" in text for text in properties)
    assert ("stats" in fields) != any("AsJson" in text for text in properties)
    is_v2 = any("v2" in text for text in properties)
    assert ("checkpointMetadata" in stored.column_names) == is_v2
    (protocol,) = stored["protocol"].drop_null().to_pylist()
    assert (protocol["readerFeatures"] is not None) == is_v2
    assert len(stored["remove"].drop_null()) == 1
    for add in stored["add"].drop_null().to_pylist():
        assert "tblctl.checksum" in dict(add["tags"])
        assert "stats_parsed" not in fields or add["stats_parsed"]["numRecords"] >= 199


def test_a_large_checkpoint_is_read_whole_and_in_order(tblctl, table_folder):
    foreign(table_folder, 1)
    names = [f"{number:05}.parquet" for number in range(21000)]
    template = {"partitionValues": {}, "size": 1, "modificationTime": 1, "dataChange": True}
    commit(table_folder, 1, *({"add": {"path": name, **template}} for name in names))
    DeltaTable(table_folder).create_checkpoint()
    drop_commits(table_folder, 0)
    theirs = tblctl("files", table_folder, "--threads", 2).stdout
    assert len(theirs.splitlines()) == len(names) + 2
    tblctl("checkpoint", table_folder)
    assert tblctl("files", table_folder, "--threads", 1).stdout == theirs
    assert len(DeltaTable(table_folder).file_uris()) == len(names) + 1


def test_writes_checkpoint_and_clean_the_log_by_themselves(local):
    table = local.table
    local.write("append", "id|0", "--property", "delta.checkpointInterval=2")
    for number in range(1, 6):
        local.write("append", f"id|{number}")
    age([log_file(table, version) for version in range(4)], days=40)
    local.write("append", "id|6")
    kept = sorted(int(path.name[:20]) for path in (table / "_delta_log").glob("0*.json"))
    assert kept == [2, 3, 4, 5, 6]
    for version in kept:
        assert len(delta_rows(table, version)) == local.tblctl.count(table, "--version", version)


def test_cleanup_needs_a_sound_checkpoint_that_is_old_enough(tblctl, table_folder):
    foreign(table_folder, 2)
    DeltaTable(table_folder).create_checkpoint()
    foreign(table_folder, 1)
    age([log_file(table_folder, 0)], days=40)
    assert tblctl.json("checkpoint", table_folder)["log_files_deleted"] == 0
    age([log_file(table_folder, 1)], days=40)
    log_file(table_folder, 1, "checkpoint.parquet").write_bytes(b"PAR1")
    tblctl.fails(5, "checkpoint", table_folder)
    assert log_file(table_folder, 0).exists()


def test_cleanup_keeps_the_sidecars_that_are_named_or_young(tblctl, table_folder):
    foreign(table_folder, 2)
    DeltaTable(table_folder).create_checkpoint()
    classic = log_file(table_folder, 1, "checkpoint.parquet")
    sidecars = table_folder / "_delta_log" / "_sidecars"
    sidecars.mkdir()
    for name in ("named", "old", "young"):
        pq.write_table(pq.read_table(classic, columns=["add"]), sidecars / f"{name}.parquet")
    classic.unlink()
    lines = [{kind: actions(table_folder, 0, kind)[0]} for kind in ("protocol", "metaData")]
    lines.append({"sidecar": {"path": "named.parquet", "sizeInBytes": 1}})
    commit(table_folder, 1, *lines, suffix="checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json")
    commit(table_folder, 2, {"commitInfo": {}})
    age([log_file(table_folder, 0), log_file(table_folder, 1), *sidecars.glob("[no]*")], days=40)
    assert tblctl.json("checkpoint", table_folder)["log_files_deleted"] == 2
    assert sorted(path.stem for path in sidecars.iterdir()) == ["named", "young"]
    assert ids(tblctl, table_folder, "--version", 1) == [0, 1]
    (sidecars / "named.parquet").unlink()
    assert "named.parquet" in tblctl.fails(5, "scan", table_folder, "--version", 1)


def test_unknown_features_are_refused_by_name(local):
    local.write("append", "id|1")
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["teleport"]}
    commit(local.table, 1, {"protocol": protocol})
    assert local.rows() == [(1,)]
    assert "teleport" in local.refused(5, "append", "id|2")
    for verb in ("vacuum", "checkpoint"):
        assert "teleport" in local.tblctl.fails(5, verb, local.table)
    protocol.update(minReaderVersion=3, readerFeatures=["teleport"])
    commit(local.table, 2, {"protocol": protocol})
    assert "teleport" in local.tblctl.fails(5, "scan", local.table)


def test_an_upgrade_warns_and_keeps_all_that_came_before(local):
    local.write("append", "id|1", "--property", "team=sales")
    assert actions(local.table, 0, "protocol") == [{"minReaderVersion": 1, "minWriterVersion": 4}]
    done = local.tblctl("alter", local.table, "--property", "delta.enableDeletionVectors=true")
    assert "deletionVectors" in done.stderr and "delta-rs" in done.stderr
    (protocol,) = actions(local.table, 1, "protocol")
    implied = {"appendOnly", "invariants", "checkConstraints", "changeDataFeed", "generatedColumns"}
    assert set(protocol["writerFeatures"]) == implied | {"deletionVectors"}
    assert protocol["readerFeatures"] == ["deletionVectors"]
    before, after = (actions(local.table, version, "metaData")[0] for version in (0, 1))
    assert (after["id"], after["configuration"]["team"]) == (before["id"], "sales")


def test_rows_get_ids_and_foreign_domains_survive(local):
    local.write("append", "id|1|2")
    local.write("alter", None, "--property", "delta.enableRowTracking=true")
    domain = {"domain": "com.example", "configuration": "{}", "removed": False}
    commit(local.table, 2, {"domainMetadata": domain})
    local.write("append", "id|3|4|5")
    local.tblctl("checkpoint", local.table)
    stored = pq.read_table(log_file(local.table, 3, "checkpoint.parquet"))
    adds = stored["add"].drop_null().to_pylist()
    assert [(add["baseRowId"], add["defaultRowCommitVersion"]) for add in adds] == [(0, 1), (2, 3)]
    ours = {**domain, "domain": "delta.rowTracking", "configuration": '{"rowIdHighWaterMark":4}'}
    assert stored["domainMetadata"].drop_null().to_pylist() == [domain, ours]


def test_time_travel_goes_by_file_times_and_warns_when_they_are_off(tblctl, table_folder):
    foreign(table_folder, 3)
    for version, seconds in enumerate([1000, 2000, 2000]):
        os.utime(log_file(table_folder, version), (seconds, seconds))
    times = [row["timestamp"] for row in tblctl.rows("history", table_folder, "--limit", 2)]
    assert times == ["1970-01-01T00:33:20.001000Z", "1970-01-01T00:33:20Z"]
    assert ids(tblctl, table_folder, "--timestamp", times[1]) == [0, 1]
    assert "copy" in tblctl("scan", table_folder, "--timestamp", "2999-01-01").stderr
    assert "version 0" in tblctl.fails(5, "scan", table_folder, "--timestamp", "1970-01-01")


def test_in_commit_timestamps_rise_and_outlive_a_copy(local):
    tblctl, table = local.tblctl, local.table
    local.write("append", "id|0")
    future = int(time.time()) + 3600
    os.utime(log_file(table, 0), (future, future))
    local.write("alter", None, "--property", "delta.enableInCommitTimestamps=true")
    local.write("append", "id|2")
    first_lines = [json.loads(log_file(table, v).read_text().splitlines()[0]) for v in (1, 2)]
    times = [line["commitInfo"]["inCommitTimestamp"] for line in first_lines]
    assert times == [future * 1000 + 1, future * 1000 + 2]
    properties = actions(table, 1, "metaData")[0]["configuration"]
    assert properties["delta.inCommitTimestampEnablementVersion"] == "1"
    assert properties["delta.inCommitTimestampEnablementTimestamp"] == str(times[0])
    history = tblctl.rows("history", table, "--limit", 2)
    copy = shutil.copytree(table, table.with_name("copy"), copy_function=shutil.copyfile)
    assert tblctl.rows("history", copy, "--limit", 2) == history
    assert ids(tblctl, copy, "--timestamp", history[1]["timestamp"]) == [0]


def test_partition_values_and_paths_survive_both_ways(tblctl, table_folder, tmp_path):
    values = ["a b", "%20", "a+b", "a/b", "a:b", "a=b", "#", "?", "é", "..", "x" * 300, None]
    rows = [{"id": number, "p": value} for number, value in enumerate(values)]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "rows.parquet")
    tblctl("append", table_folder, "rows.parquet", "--partition-by", "p")
    assert unordered(delta_rows(table_folder)) == unordered(rows)
    assert {"p": None} in [add["partitionValues"] for add in actions(table_folder, 0, "add")]
    theirs = tmp_path / "theirs"
    delta_write(theirs, rows[:10], partition_by=["p"])
    assert unordered(tblctl.scan(theirs)) == unordered(rows[:10])
    tblctl("delete", theirs, "--where", "id >= 0")
    spellings = [{f["path"] for f in actions(theirs, *at)} for at in ((0, "add"), (1, "remove"))]
    assert spellings[0] == spellings[1]


@pytest.mark.parametrize("spelling", ["{}", "file://{}", "../outside.parquet"])
def test_a_path_outside_the_table_needs_permission(tblctl, table_folder, spelling):
    foreign(table_folder, 1)
    (add,) = actions(table_folder, 0, "add")
    outside = shutil.copy(table_folder / add["path"], table_folder.with_name("outside.parquet"))
    commit(table_folder, 1, {"add": {**add, "path": spelling.format(outside)}})
    assert "--allow-external-paths" in tblctl.fails(5, "scan", table_folder)
    assert ids(tblctl, table_folder, "--allow-external-paths") == [0, 0]
    commit(table_folder, 2, {"remove": {"path": spelling.format(outside), "deletionTimestamp": 1}})
    tblctl("vacuum", table_folder, "--retain", 0, "--force")
    assert outside.exists()


def test_an_altered_commit_is_refused(local):
    local.write("append", "id|1|7")
    path = log_file(local.table, 0)
    good = path.read_bytes()
    for old, new in [(b'id\\":7', b'id\\":6'), (b".seal", b".seam"), (b'"tblctl"', b'"tblctm"')]:
        assert old in good
        path.write_bytes(good.replace(old, new, 1))
        assert "checksum" in local.tblctl.fails(5, "scan", local.table)
        local.tblctl("verify", local.table, code=1)


def test_eight_racing_writers_all_commit_once(loads):
    """They race to create the table too, and each changes the row that all the others change."""
    sources = [loads.file(f"id,writer|0,{number}|{number + 1},{number}") for number in range(8)]
    racers = [loads.tblctl.start("merge", loads.table, path, "--key", "id") for path in sources]
    for racer in racers:
        _, message = racer.communicate()
        assert racer.returncode == 0, message
    assert loads.tblctl.version(loads.table) == 7
    assert loads.rows()[1:] == [(number + 1, number) for number in range(8)]
    assert loads.tblctl.json("vacuum", loads.table, "--dry-run")["files_deleted"] == 0
