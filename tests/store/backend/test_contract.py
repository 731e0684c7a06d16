"""One contract, kept by storage in memory and by the Azure SDKs against Azurite."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest

from reconciler.cloud.http import new_session
from reconciler.settings import Settings
from reconciler.store.backend import Conflict, Entity, NotSetUp, Span, StorageError, WrittenSince
from reconciler.store.backend.azure import in_azure
from reconciler.store.backend.memory import in_memory
from reconciler.store.edited import Edited

MINUTE = timedelta(minutes=1)
AWKWARD = ["it's", "a b+c&d=e", "x' or PartitionKey ne 'y", "naïve 東京", "(a,b)", "@p", "100%"]


@pytest.fixture(params=["memory", "azure"])
def empty(request):
    if request.param == "memory":
        return in_memory(lambda: datetime.now(UTC))
    connection = request.getfixturevalue("storage_connection")
    return in_azure(Settings.read({"RECONCILER_STORAGE": connection}), None, new_session())


@pytest.fixture
def tables(empty):
    empty.tables.create("Rows")
    return empty.tables


@pytest.fixture
def blobs(empty):
    empty.blobs.create("box")
    return empty.blobs


@pytest.fixture
def queues(empty):
    empty.queues.create("work")
    return empty.queues


def keys(entities):
    return [(entity.partition, entity.row) for entity in entities]


def test_create_says_whether_it_was_new(empty):
    for service in (empty.tables, empty.blobs, empty.queues):
        assert [service.create("thing"), service.create("thing")] == [True, False]


def test_what_was_never_created_is_not_mistaken_for_empty(empty):
    one, two = Entity("p", "1", {}), Entity("p", "2", {})
    calls = [
        lambda: list(empty.tables.scan("Gone")),
        lambda: empty.tables.get("Gone", "p", "1"),
        lambda: empty.tables.insert("Gone", one),
        lambda: empty.tables.put("Gone", one),
        lambda: empty.tables.put_many("Gone", [one, two]),
        lambda: empty.tables.delete_many("Gone", keys([one])),
        lambda: empty.tables.delete_many("Gone", keys([one, two])),
        lambda: empty.blobs.read("gone", "a"),
        lambda: empty.blobs.write("gone", "a", b""),
        lambda: empty.blobs.names("gone"),
        lambda: empty.blobs.delete("gone", "a"),
        lambda: empty.blobs.lease("gone", "a").__enter__(),
        lambda: empty.queues.send("gone", "a"),
        lambda: empty.queues.receive("gone", MINUTE),
        lambda: empty.queues.count("gone"),
    ]
    for call in calls:
        with pytest.raises(NotSetUp, match=r"[Gg]one; run `pim-reconciler init`"):
            call()


def test_every_type_reads_back_as_written(tables):
    values = {
        "Text": "naïve 🙂\n",
        "text": "",
        "Longest": "x" * 32_768,
        "Small": -(2**31),
        "Big": 2**40,
        "Whole": 2.0,
        "Part": 0.25,
        "Flag": False,
        "When": datetime(2027, 4, 3, 1, 2, 3, 456, timezone(timedelta(hours=2))),
        "Raw": b"\x00\xff",
    }
    tables.put("Rows", Entity("p", "r", values))
    for found in (tables.get("Rows", "p", "r"), *tables.scan("Rows")):
        assert found.values == values
        assert {n: type(v) for n, v in found.values.items()} == {
            n: type(v) for n, v in values.items()
        }
        assert found.values["When"].utcoffset() == timedelta()


@pytest.mark.parametrize("key", AWKWARD)
def test_keys_stay_text(tables, key):
    tables.put("Rows", Entity("other", "r", {}))
    tables.put("Rows", Entity(key, key, {"N": 1}))
    assert tables.get("Rows", key, key).values == {"N": 1}
    tables.put_many("Rows", [Entity(key, key, {"N": 2}), Entity(key, "~", {})])
    assert keys(tables.scan("Rows", key)) == [(key, key), (key, "~")]
    assert tables.get("Rows", key, key).values == {"N": 2}
    tables.delete_many("Rows", [(key, key), (key, "~")])
    assert keys(tables.scan("Rows")) == [("other", "r")]


@pytest.mark.parametrize(
    "entity",
    [
        *(Entity("p", f"a{character}b", {}) for character in "/\\#?\t\x85"),
        Entity("p" * 513, "r", {}),
        Entity("p", "r", {"Text": "🙂" * 16_385}),
        Entity("p", "r", {f"C{n}": n for n in range(253)}),
        Entity("p", "r", {f"C{n}": "x" * 32_000 for n in range(17)}),
        Entity("p", "r", {"two words": 1}),
        Entity("p", "r", {"RowKey": "other"}),
        Entity("p", "r", {"Nothing": None}),
        Entity("p", "r", {"Huge": 2**63}),
        Entity("p", "r", {"Old": datetime(1600, 1, 1, tzinfo=UTC)}),
    ],
)
def test_what_azure_would_refuse_is_refused(tables, entity):
    for write in (tables.insert, tables.put, lambda table, row: tables.put_many(table, [row])):
        with pytest.raises(StorageError, match="Rows"):
            write("Rows", entity)
    assert tables.get("Rows", entity.partition, entity.row) is None
    assert list(tables.scan("Rows")) == []


def test_scan_is_in_key_order_and_narrows(tables):
    tables.put_many("Rows", [Entity(p, r, {}) for p in "dbca" for r in "21"])
    assert keys(tables.scan("Rows")) == [(p, r) for p in "abcd" for r in "12"]
    assert keys(tables.scan("Rows", "b")) == [("b", "1"), ("b", "2")]
    assert keys(tables.scan("Rows", between=("b", "c"))) == [(p, r) for p in "bc" for r in "12"]
    assert keys(tables.scan("Rows", "")) == []


def test_scan_narrows_by_key_and_by_column_across_small_pages(tables):
    rows = [Entity("p", str(n), {"Team": "o'a/x" if n % 2 else "o'a0"}) for n in range(8)]
    tables.put_many("Rows", [*rows, Entity("p", "35", {}), Entity("q", "3", rows[3].values)])
    where = [Span("RowKey", "1", "7"), Span("Team", "o'a/", "o'a0")]
    found = tables.scan("Rows", "p", where=where, page_size=2)
    assert keys(found) == [("p", row) for row in "135"]


def test_scan_narrows_by_when_a_row_was_written(tables):
    tables.put("Rows", Entity("p", "1", {}))
    since = [datetime(year, 1, 1, tzinfo=UTC) for year in (2001, 2201)]
    found = [keys(tables.scan("Rows", where=[WrittenSince(moment)])) for moment in since]
    assert found == [[("p", "1")], []]


def test_many_rows_cross_batches_and_pages(tables):
    rows = [Entity("p", f"{n:04}", {"N": n}) for n in range(1010)]
    tables.put_many("Rows", [Entity("p", "0000", {"Stale": True}), *rows])
    assert [row.values for row in tables.scan("Rows", "p")] == [row.values for row in rows]
    tables.delete_many("Rows", keys(rows[:105]))
    assert keys(tables.scan("Rows")) == keys(rows[105:])


def test_deleting_what_is_gone_still_deletes_the_rest(tables):
    tables.put_many("Rows", [Entity("p", r, {}) for r in "abc"])
    tables.delete_many("Rows", [("p", "a"), ("p", "gone"), ("p", "c"), ("p", "c"), ("q", "gone")])
    tables.delete_many("Rows", [])
    tables.put_many("Rows", [])
    assert keys(tables.scan("Rows")) == [("p", "b")]


def test_a_write_replaces_the_whole_row(tables):
    tables.put_many("Rows", [Entity("p", r, {"Old": 1}) for r in "abc"])
    tables.put("Rows", Entity("p", "a", {"New": 1}))
    tables.put_many("Rows", [Entity("p", r, {"New": 1}) for r in "bc"])
    assert [row.values for row in tables.scan("Rows")] == [{"New": 1}] * 3


def test_the_second_writer_of_a_row_loses(tables):
    tables.insert("Rows", Entity("p", "r", {"N": 1}))
    with pytest.raises(Conflict):
        tables.insert("Rows", Entity("p", "r", {"N": 0}))
    (seen,) = tables.scan("Rows")
    tables.put("Rows", seen._replace(values={"N": 2}))
    with pytest.raises(Conflict):
        tables.put("Rows", seen._replace(values={"N": 3}))
    seen = tables.get("Rows", "p", "r")
    assert seen.values == {"N": 2}
    tables.delete_many("Rows", [("p", "r")])
    with pytest.raises(Conflict):
        tables.put("Rows", seen)


def test_blobs_are_written_listed_and_deleted(blobs):
    names = ["a/1 #?%", "a/2", "b"]
    for name in reversed(names):
        etag = blobs.write("box", name, name.encode()[1:])
        assert blobs.read("box", name) == (name.encode()[1:], etag)
    assert blobs.names("box", "a/") == names[:2]
    blobs.delete("box", "b")
    blobs.delete("box", "b")
    assert blobs.read("box", "b") is None
    assert blobs.names("box") == names[:2]


def test_the_second_writer_of_a_blob_loses(blobs):
    first = blobs.write("box", "a", b"1", etag=None)
    blobs.write("box", "a", b"2", etag=first)
    for name, etag in (("a", None), ("a", first), ("absent", first)):
        with pytest.raises(Conflict):
            blobs.write("box", name, b"3", etag=etag)
    assert blobs.read("box", "a").data == b"2"


def test_a_lease_has_one_holder_and_is_freed_by_an_error(blobs):
    with pytest.raises(KeyError), blobs.lease("box", "lock") as first:
        with blobs.lease("box", "lock") as second, blobs.lease("box", "other") as other:
            assert second is None
            assert other.held()
        assert first.held()
        with pytest.raises(Conflict):
            blobs.write("box", "lock", b"")
        raise KeyError
    assert not first.held()
    with blobs.lease("box", "lock") as third:
        assert third.held()


def test_of_threads_that_race_one_wins(tables):
    def insert(number):
        try:
            tables.insert("Rows", Entity("p", "r", {"N": number}))
        except Conflict:
            return None
        return number

    with ThreadPoolExecutor(8) as pool:
        winners = [n for n in pool.map(insert, range(8)) if n is not None]
    assert winners == [tables.get("Rows", "p", "r").values["N"]]


def test_a_message_is_hidden_while_delayed_or_received(queues):
    queues.send("work", "later", delay=MINUTE)
    queues.send("work", "<naïve & now>")
    message = queues.receive("work", MINUTE)
    assert (message.text, message.dequeue_count) == ("<naïve & now>", 1)
    assert queues.receive("work", MINUTE) is None
    assert queues.count("work") == 2
    queues.delete("work", message)
    queues.delete("work", message)
    assert queues.count("work") == 1


def test_an_undeleted_message_returns_and_belongs_to_its_new_receiver(queues):
    queues.send("work", "job")
    first = queues.receive("work", timedelta(milliseconds=1))
    for _ in range(300):
        if second := queues.receive("work", MINUTE):
            break
        time.sleep(0.1)
    assert (second.id, second.dequeue_count) == (first.id, 2)
    queues.delete("work", first)
    assert queues.count("work") == 1


def test_a_message_too_long_or_too_late_is_refused(queues):
    queues.send("work", "x" * 49_152)
    with pytest.raises(StorageError, match="48 KiB"):
        queues.send("work", "x" * 49_153)
    with pytest.raises(StorageError, match="7 days"):
        queues.send("work", "x", timedelta(days=8))


def test_trying_the_right_to_write_stores_nothing(tables):
    Edited(tables).check_writable("Rows", "unused")
    assert list(tables.scan("Rows")) == []
    with pytest.raises(NotSetUp):
        Edited(tables).check_writable("Gone", "unused")
