"""Picks the page of the console where a card's matter is settled, and makes the button for it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar
from urllib.parse import urlencode

from reconciler.core.alerts import topics
from reconciler.core.alerts.grouping import AlertGroup
from reconciler.core.alerts.issues import Issue
from reconciler.core.alerts.sent import CLOSING
from reconciler.core.reasons import Reason
from reconciler.core.scopes.kinds import find_kind
from reconciler.core.scopes.paths import is_pattern
from reconciler.notify.blocks import Block

_T = TypeVar("_T")

# Web servers refuse a longer query, and a row's keys can make one.
_LONGEST_ADDRESS = 2000
_REVIEWS = (topics.ACCESS_REVIEW, topics.REVIEW_DUE)
# The codes of the topics whose cure is to edit a row.
_ABOUT_A_ROW = {
    *(reason.value for reason in Reason if reason.state == "invalid"),
    *(topics.UNTIL_NEAR.code, topics.LIVE_BEFORE_START.code),
    *(topics.REJECTED.code, topics.WIDE_EFFECT.code),
}


class Page(NamedTuple):
    """A button's title, and the address that it opens in the console."""

    title: str
    address: str

    def button(self, origin: str) -> Block:
        return {"type": "Action.OpenUrl", "url": origin + self.address, "title": self.title}


FIRST_PAGE = Page("Open the console", "/")


def page_for(group: AlertGroup) -> Page:
    """The narrowest page that has all of the group's alerts, listed on the card or not."""
    page = _page_for(group, [alert.issue for alert in group.alerts])
    return page if len(page.address) <= _LONGEST_ADDRESS else FIRST_PAGE


def _page_for(group: AlertGroup, issues: Sequence[Issue]) -> Page:
    topic = group.topic
    rows = [row for issue in issues for row in issue.rows or (None,)]
    row, scope = _shared(rows), _shared(issue.scope for issue in issues)
    if not (scope and find_kind(scope)) or is_pattern(scope):
        scope = None
    if group.phase in CLOSING:
        return FIRST_PAGE
    if issues[0].kind == "edit":
        return _page("See the history", "/history", kind="row")
    if issues[0].kind == "write":
        return _page("See the history", "/history", scope=scope)
    # A privileged grant may have no hold, as when its rows disagree or Privileged is deny.
    has_no_hold = topic.code == Reason.PRIVILEGED.value and not any(each.hold for each in issues)
    if topic.needs_approval and not has_no_hold:
        return Page("Approve or reject", _approvals(_shared(issue.hold for issue in issues)))
    if topic in _REVIEWS:
        partition = _shared(each and each.partition for each in rows)
        return _page("Review", "/reviews", partition=partition)
    if row and topic.code in _ABOUT_A_ROW:
        return _page("Edit the row", "/rows/edit", **row._asdict())
    if topic not in topics.OWN_TOPICS:
        return _page("See what to do", "/attention", about=topic.code)
    return _page("See the access there", "/scope", id=scope) if scope else FIRST_PAGE


def _approvals(hold: str | None) -> str:
    return f"/approvals/{hold}" if hold else "/approvals"


def _page(title: str, path: str, **query: str | None) -> Page:
    given = {name: value for name, value in query.items() if value is not None}
    return Page(title, f"{path}?{urlencode(given, errors='replace')}" if given else path)


def _shared(values: Iterable[_T]) -> _T | None:
    """The value that all have, if they have the same."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None
