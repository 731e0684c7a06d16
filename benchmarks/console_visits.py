"""Asks the hosted console for pages, in a process of its own, and prints what each visit took.

Its argument is a JSON list of `Page`.
"""

import base64
import html
import json
import os
import re
import sys
import time
from typing import NamedTuple

_VISITS = 6
_HIDDEN = re.compile(r'<input type="hidden" name="([^"]+)" value="([^"]*)"')
_NEXT = re.compile(r'rel="next" href="([^"]+)"')


class Page(NamedTuple):
    # The object id of whoever asks.
    person: str
    address: str
    # A text that shows that the page is whole.
    expected: str
    # What is typed into the page's form, if it is the reply to that which is timed.
    typed: dict[str, str] | None = None
    # How often the link to the next page is followed first.
    pages_on: int = 0


def hardest_histories(operator: str, approver: str, management_group: str) -> dict[str, Page]:
    """Later pages of the history, and those that storage cannot filter.

    The approver must have no other role.
    """
    unfinished = "Searched back to"
    return {
        "History, its 20th page": Page(operator, "/history", "Undo", pages_on=19),
        "A management group's history": Page(
            operator, f"/history?scope={management_group}", "Older"
        ),
        "A search that finds nothing": Page(operator, "/history?scope=/groups", unfinished),
        "A search that finds nothing, its 5th page": Page(
            operator, "/history?scope=/groups", unfinished, pages_on=4
        ),
        "An approver's history of edits": Page(approver, "/history?kind=row", unfinished),
    }


def main(pages: list[Page]) -> None:
    """Print a line of [seconds, CPU seconds] pairs for each page. The first has the imports too."""
    wall, cpu = time.perf_counter(), 0.0
    from reconciler.console import PlatformSignIn, create_app
    from reconciler.console.sign_in import PRINCIPAL_HEADER
    from reconciler.service.runtime import Runtime

    runtime = Runtime.from_environment()
    client = create_app(runtime, PlatformSignIn()).test_client()
    for person, first_address, expected, typed, pages_on in pages:
        ids = {"oid": person, "tid": runtime.caller.tenant_id}
        principal = {"auth_typ": "aad", "claims": [{"typ": k, "val": v} for k, v in ids.items()]}
        headers = {PRINCIPAL_HEADER: base64.b64encode(json.dumps(principal).encode()).decode()}
        address, form, costs = first_address, {}, []
        for _ in range(pages_on):
            [link] = _NEXT.findall(client.get(address, headers=headers).text)
            address = html.unescape(link)
            wall, cpu = time.perf_counter(), time.process_time()
        if typed:
            hidden = _HIDDEN.findall(client.get(address, headers=headers).text)
            form = {name: html.unescape(value) for name, value in hidden} | typed
            headers["Origin"] = os.environ["RECONCILER_CONSOLE_URL"]
            wall, cpu = time.perf_counter(), time.process_time()
        for _ in range(_VISITS):
            reply = client.open(
                address, method="POST" if form else "GET", headers=headers, data=form
            )
            if reply.status_code != 200 or expected not in reply.text:
                sys.exit(f"{address} answers {reply.status}, and should say {expected}.")
            costs.append((time.perf_counter() - wall, time.process_time() - cpu))
            wall, cpu = time.perf_counter(), time.process_time()
        print(json.dumps(costs))


if __name__ == "__main__":
    main([Page(*each) for each in json.loads(sys.argv[1])])
