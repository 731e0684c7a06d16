"""The first page: what needs attention, and the pause."""

from collections.abc import Sequence
from typing import NamedTuple

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug import Response

from reconciler.console import links
from reconciler.console.layout import can_open
from reconciler.console.links import Link
from reconciler.console.once import done
from reconciler.console.pages.access import warnings_about
from reconciler.console.paging import page_of
from reconciler.console.refusals import NotServed
from reconciler.console.visit import allow, everybody, visit
from reconciler.core.alerts.topics import LEVELS
from reconciler.core.ids import Key, fingerprint
from reconciler.core.status.view import Entry
from reconciler.operations import pause as pausing
from reconciler.operations.browse.cache import StoredAccess
from reconciler.operations.browse.search import LIVE_KINDS, counts, findings_in
from reconciler.operations.browse.visible import visible_to
from reconciler.operations.health import channel_health, service_health
from reconciler.report.findings import EVER, REVIEW_DUE, Finding, FindingLine

blueprint = Blueprint("attention", __name__)

_LINES_SHOWN = 5
_LONGEST_REASON = 1000


class _LinkedLine(NamedTuple):
    line: FindingLine
    # The page of the grant's holder, if it is about a grant.
    address: str
    step: Link | None


class _ShownFinding(NamedTuple):
    finding: Finding
    lines: list[_LinkedLine]
    # The page that has all its lines.
    address: str


@blueprint.get("/")
@allow(everybody)
def index() -> str | Response:
    if not visit.rights.has_any:
        return redirect(url_for("own.index"))
    access, health = visible_to(visit.rights, visit.access.current()), service_health(visit.runtime)
    findings = _findings(access)
    entries = _entries(access, [line for each in findings for line in each.lines[:_LINES_SHOWN]])
    return render_template(
        "attention.html",
        health=health,
        pause_mark=_mark(health.pause),
        warnings=warnings_about(access, health),
        tiles=counts(access.grants, health.now),
        titles=LIVE_KINDS,
        findings=[_shown(each, each.lines[:_LINES_SHOWN], entries) for each in findings],
        is_empty=not access.grants,
    )


@blueprint.get("/attention")
@allow(lambda rights: rights.has_any)
def finding() -> str | Response:
    """All the lines of one finding."""
    access = visible_to(visit.rights, visit.access.current())
    for each in _findings(access):
        if _id_of(each) == request.args.get("about"):
            page = page_of(each.lines)
            shown = _shown(each, page.items, _entries(access, page.items))
            return render_template("finding.html", shown=shown, page=page)
    # It has been settled.
    return redirect(url_for(".index"))


@blueprint.post("/pause")
@allow(lambda rights: rights.is_security)
def pause() -> Response:
    # A reason that is too long must not stand in the way of an emergency stop.
    reason = request.form.get("reason", "").strip()[:_LONGEST_REASON]
    is_new = pausing.pause(visit.runtime, reason).is_new
    return done("Paused." if is_new else "It was paused already.", url_for(".index"))


@blueprint.post("/resume")
@allow(lambda rights: rights.is_security)
def resume() -> Response:
    in_force = service_health(visit.runtime).pause
    if in_force is None:
        return done("It was resumed already.", url_for(".index"))
    if request.form.get("pause") != _mark(in_force):
        news = f"It was paused again {in_force.by_and_at}. {in_force.why}".strip()
        raise NotServed(409, "The service stays paused", f"{news} Resume from the first page.")
    pausing.resume(visit.runtime)
    return done("Resumed. Changes are made from the next pass on.", url_for(".index"))


def _mark(in_force: pausing.Pause | None) -> str:
    """What tells one pause from the next."""
    return fingerprint(in_force.by_and_at, in_force.why) if in_force else ""


def _findings(access: StoredAccess) -> list[Finding]:
    found = findings_in(access, visit.runtime.clock())
    if visit.rights.sees_all:
        channels = channel_health(visit.runtime)
        if lines := [FindingLine(each.name, each.problem) for each in channels if each.problem]:
            found.append(Finding("Alerts or events are not being delivered.", lines=lines))
    return sorted(found, key=lambda each: LEVELS.index(each.level))


def _id_of(finding: Finding) -> str:
    return finding.reason.value if finding.reason else fingerprint(finding.title)[:12]


def _entries(access: StoredAccess, lines: Sequence[str | FindingLine]) -> dict[Key, Entry]:
    """The grants that these lines are about."""
    about = [line for line in lines if isinstance(line, FindingLine)]
    found = {line.entry.key: line.entry for line in about if line.entry}
    if keys := {line.key for line in about if line.key and not line.entry}:
        unusual = (each.grant.entry for each in access.grants if each.calm_until == EVER)
        found |= {entry.key: entry for entry in unusual if entry.key in keys}
    return found


def _shown(
    finding: Finding, lines: Sequence[str | FindingLine], entries: dict[Key, Entry]
) -> _ShownFinding:
    linked = []
    for each in lines:
        line = FindingLine(each) if isinstance(each, str) else each
        entry = entries.get(line.key) if line.key else None
        if entry is None:
            step = links.to_hold(line.hold) if line.hold else links.to_row(line.rows)
        elif finding.title == REVIEW_DUE.title and entry.rows and can_open("reviews.index"):
            step = Link("Review", url_for("reviews.index", partition=entry.rows[0].partition))
        else:
            step = links.next_step(entry)
        address = url_for("access.person", id=entry.key.principal) if entry else ""
        linked.append(_LinkedLine(line, address, step))
    return _ShownFinding(finding, linked, url_for(".finding", about=_id_of(finding)))
