"""Times the hosted console while storage changes, in a process of its own.

Its arguments are the object ids of a team's editor and of a reviewer of all teams. It prints, as
JSON, the [seconds, CPU seconds] pairs of each step. It leaves storage changed.
"""

import base64
import html
import json
import os
import re
import sys
import time
from collections import defaultdict
from datetime import timedelta

from msgspec.structs import replace

from benchmarks.processes import expect
from reconciler.console import PlatformSignIn, create_app
from reconciler.console.sign_in import PRINCIPAL_HEADER
from reconciler.core.ids import RowId
from reconciler.core.tables.reviews import Review
from reconciler.service.runtime import Runtime

RECORDING = "Recording a page of review decisions"
_ROUNDS = 3
_CHANGED_SHARDS = 5
_PAGE = 50
_DECISIONS = 2000
_HIDDEN = re.compile(r'<input type="hidden" name="([^"]+)" value="([^"]*)"')


class _Browser:
    """Asks for pages, and keeps what each named step took."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._client = create_app(runtime, PlatformSignIn()).test_client()
        self.costs: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def open(self, person: str, address: str, expected: str, step: str = "", /, **form: str) -> str:
        """The page, or with a form the reply to it. A redirect is not followed."""
        ids = {"oid": person, "tid": self._runtime.caller.tenant_id}
        principal = {"auth_typ": "aad", "claims": [{"typ": k, "val": v} for k, v in ids.items()]}
        headers = {
            PRINCIPAL_HEADER: base64.b64encode(json.dumps(principal).encode()).decode(),
            "Origin": os.environ["RECONCILER_CONSOLE_URL"],
        }
        wall, cpu = time.perf_counter(), time.process_time()
        reply = self._client.open(
            address, method="POST" if form else "GET", headers=headers, data=form
        )
        if step:
            self.costs[step].append((time.perf_counter() - wall, time.process_time() - cpu))
        is_whole = reply.status_code < 400 and expected in reply.text
        expect(is_whole, f"{address} answers {reply.status}, and should say {expected}.")
        return reply.text


def main(lead: str, reviewer: str) -> None:
    runtime = Runtime.from_environment()
    browser = _Browser(runtime)
    shards = [each for each in runtime.store.snapshots.tick_state().digests if "/subscr" in each]
    browser.open(reviewer, "/", "A review is due")
    browser.open(reviewer, "/reviews", "Record the decisions")
    _decide_earlier_today(runtime)
    for number in range(_ROUNDS):
        _bring_reviews_forward(runtime, shards[-_CHANGED_SHARDS:], number)
        after = f"after passes changed {_CHANGED_SHARDS} shards"
        browser.open(reviewer, "/", "A review is due", f"What needs attention, {after}")
        _bring_reviews_forward(runtime, shards[-_CHANGED_SHARDS:], _ROUNDS + number)
        browser.open(reviewer, "/reviews", "Overdue", f"All teams' reviews, {after}")
    for number in range(_ROUNDS):
        _save_a_grant(browser, lead, number)
    for number in range(_ROUNDS):
        _bring_reviews_forward(runtime, shards[-_PAGE:], 2 * _ROUNDS + number)
        browser.open(reviewer, "/access", "grants")
        _review_a_page(browser, reviewer)
    print(json.dumps(browser.costs))


def _bring_reviews_forward(runtime: Runtime, shards: list[str], number: int) -> None:
    """Store each shard's view as a pass would, with one grant overdue and the last confirmed."""
    store, now = runtime.store, runtime.clock()
    for shard in shards:
        (view, etag), state = store.records.stored_view(shard), store.shards.get(shard)
        entries = list(view.entries)
        reviews = [(index, each.review) for index, each in enumerate(entries) if each.review]
        for place, (index, review) in enumerate(reviews):
            if place == number or (review.due and review.due < now):
                due = now + timedelta(days=-2 if place == number else 60)
                entries[index] = replace(entries[index], review=replace(review, due=due))
        published = store.records.save_view(replace(view, entries=tuple(entries)), etag)
        assert state
        store.shards.put(replace(state, published=published))


def _decide_earlier_today(runtime: Runtime) -> None:
    at = runtime.clock().replace(hour=0, minute=0)
    rows = (RowId("Assignments", "earlier", f"grant-{number}") for number in range(_DECISIONS))
    runtime.store.reviews.add(Review(runtime.new_id(), "keep", row, "", "", at) for row in rows)


def _save_a_grant(browser: _Browser, lead: str, number: int) -> None:
    typed = {"Principal": f"engineer-{3 * number + 5}@example.com", "Role": "AcrPull", "End": "90"}
    typed |= {"Scope": "product-000/web", "Partition": "product-000"}
    typed |= {"Justification": "On call", "Type": "eligible"}
    form = _hidden_in(browser.open(lead, "/rows/new", "<h1>Give access")) | typed
    form = _hidden_in(browser.open(lead, "/rows/new", "<h1>Check the new access", **form))
    browser.open(lead, "/rows/new", "done=", "Saving new access", **form | {"step": "save"})


def _review_a_page(browser: _Browser, reviewer: str) -> None:
    step = f"Reviews of {_PAGE} teams on one page, after {_DECISIONS:,} decisions today"
    page = browser.open(reviewer, "/reviews", "Overdue", step)
    names = re.findall(r'name="(row-\w+)" value="keep"', page)
    form = _hidden_in(page) | dict.fromkeys(names, "keep")
    browser.open(reviewer, "/reviews", "done=", RECORDING, **form)
    page = browser.open(reviewer, "/reviews", "Record the decisions", "Reviews, after decisions")
    expect(not any(name in page for name in names), "A row that was decided on is still shown.")


def _hidden_in(page: str) -> dict[str, str]:
    return {name: html.unescape(value) for name, value in _HIDDEN.findall(page)}


if __name__ == "__main__":
    main(*sys.argv[1:])
