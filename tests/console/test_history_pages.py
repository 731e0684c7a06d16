"""The history is read a page at a time, and says how far it has looked."""

import re
from datetime import timedelta
from html import unescape

import pytest

from reconciler.core.ids import RowId, fingerprint
from reconciler.core.state.audit import AuditEntry
from reconciler.operations import history_page
from tests.support.console import ConsoleWorld, text_of


@pytest.fixture
def world():
    return ConsoleWorld()


def keep(world, name, seconds, partition="team", scope=""):
    at, rows = world.clock() + timedelta(seconds=seconds), (RowId("Assignments", partition, name),)
    entry = AuditEntry(fingerprint(name), at, "command", "keep", rows=rows, scope=scope)
    world.store.audit.add([entry])


def pages(client, address="/history"):
    replies = [client.get(address)]
    while link := re.search(r'rel="next" href="([^"]+)"', replies[-1].text):
        replies.append(client.get(unescape(link[1])))
    assert {reply.status_code for reply in replies} == {200}
    return replies


def kept_in(replies):
    return [int(n) for reply in replies for n in re.findall(r"kept-(\d+)", text_of(reply))]


@pytest.mark.parametrize("who", ["auditor", "lead"])
def test_the_history_is_paged_from_its_end(world, who):
    for number in range(60):
        keep(world, f"kept-{number}", number + 1)
    first, second = pages(world.client(who))
    assert kept_in([first, second]) == list(range(59, -1, -1))
    assert "Older" in text_of(first)
    assert "Start from the latest" in text_of(second)


def test_entries_of_one_instant_come_once_each_though_more_arrive(world):
    for number in range(120):
        keep(world, f"kept-{number}", 1)
    client = world.client("auditor")
    first = client.get("/history?kind=command")
    keep(world, "kept-999", 2)
    rest = pages(client, unescape(re.search(r'rel="next" href="([^"]+)"', first.text)[1]))
    assert sorted(kept_in([first, *rest])) == list(range(120))


def test_a_page_that_stops_early_says_so_and_shows_nothing_of_others(world, monkeypatch):
    monkeypatch.setattr(history_page, "_MOST_READ", 10)
    keep(world, "kept-1", 1, scope=world.approved_sub)
    for number in range(30):
        keep(world, f"theirs-{number}", 2 + number // 20, partition="other")
    replies = pages(world.client("approver"))
    assert kept_in(replies) == [1]
    first = text_of(replies[0])
    assert "Nothing so far, but the search has not finished." in first
    assert "Searched back to" in first
    assert "was found" not in first
    for reply in replies:
        assert "theirs" not in reply.text
        assert not any(fingerprint(f"theirs-{n}")[:6] in reply.text for n in range(30))


def test_undo_is_offered_on_a_later_page_only_for_a_row_that_was_not_edited_since(world):
    overtaken = world.declare("overtaken")
    world.declare("standing", Role="Contributor")
    world.settle()
    world.skip(timedelta(hours=1))
    between = world.clock().replace(tzinfo=None).isoformat()
    world.skip(timedelta(hours=1))
    overtaken.edit(Justification="Edited since")
    world.settle()
    page = world.client("lead").read("/history", kind="row", **{"from": between})
    assert "Added the row Reader" in page
    assert "Undo this edit of Reader" not in page
    assert "Undo this edit of Contributor" in page


@pytest.mark.parametrize(
    ("start", "status"),
    [
        *((text, 400) for text in ("never", "_a", "0001-01-01", "2027-01-01T00:00+01:00")),
        *((f"2027-01-01_{id_}", 400) for id_ in ("\0", "a\nb", "a" * 300)),
        *((text, 200) for text in ("1970-01-01", "9999-12-31T23:59:59.999999_' or 'é")),
    ],
)
def test_a_start_that_was_typed_is_checked(world, start, status):
    keep(world, "theirs", 1, partition="other")
    reply = world.client("lead").get("/history", query_string={"from": start, "days": "all"})
    assert reply.status_code == status
    assert "theirs" not in reply.text
