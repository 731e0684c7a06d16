"""Who did what, and undoing an edit."""

from datetime import UTC, date, datetime, timedelta
from functools import partial
from urllib.parse import urlencode

from flask import Blueprint, abort, render_template, request, url_for

from reconciler.console.pages.rows import edits_rows
from reconciler.console.proposals import Reply, Wording, show_or_save
from reconciler.console.refusals import NotServed
from reconciler.console.row_labels import RowLabels, row_address
from reconciler.console.visit import allow, require, visit
from reconciler.core.alerts.issues import label_of_write
from reconciler.core.ids import RowId
from reconciler.core.state.audit import AuditEntry
from reconciler.core.tables.schema.delegations import OTHERS
from reconciler.operations.everyday.undo import find_edit, prepare_undo, still_standing
from reconciler.operations.history import KINDS, USUAL_KINDS, HistoryFilter, row_parts
from reconciler.operations.history_page import Bookmark, HistoryPage, Reader, history_page
from reconciler.operations.scope_names import ScopeNames

blueprint = Blueprint("history", __name__)

_MOST_READ_APART = 10
_PERIODS = {"1": "Since yesterday", "7": "7 days", "30": "30 days", "365": "A year", "all": "Ever"}
_KINDS = {
    "": ("Done here", USUAL_KINDS),
    "row": ("Edits", ("row",)),
    "command": ("Approvals, reviews and pauses", ("command",)),
    "write": ("Changes by the service", ("write",)),
    "seen": ("What others did in Azure", ("seen",)),
    "all": ("Everything", KINDS),
}
_DONE = {
    **{"add": "Added", "edit": "Edited", "delete": "Deleted"},
    **{"create": "Created", "renew": "Renewed", "update": "Changed", "remove": "Removed"},
    **{"approve": "Approved", "reject": "Rejected", "withdraw": "Withdrawn"},
    **{"keep": "Kept", "drop": "Dropped", "pause": "Paused", "resume": "Resumed"},
    **{"found": "Found", "appear": "Appeared", "change": "Changed", "expire": "Expired"},
    **{"go": "Gone", "gap": "Gap"},
}


@blueprint.get("/history")
@allow(lambda rights: rights.has_any)
def index() -> tuple[str, int]:
    asked = {name: request.args.get(name, "").strip() for name in ("principal", "scope", "row")}
    days = request.args.get("days") or ("365" if any(asked.values()) else "7")
    kind = request.args.get("kind", "")
    if days not in _PERIODS or kind not in _KINDS:
        abort(400)
    errors, start = dict[str, str](), _start()
    wanted = _filter(asked, days, errors)._replace(kinds=_KINDS[kind][1])
    known = visit.access.known_people(wanted.principal) if wanted.principal else []
    reader = Reader(_may_see, _own_teams())
    page = HistoryPage([]) if errors else history_page(visit.runtime, wanted, reader, known, start)
    edits = [each for each in page.entries if each.kind == "row"]
    versions = [(each.rows[0], cells) for each in edits for cells in (each.before, each.after)]
    about = {"Principal": asked["principal"], "Scope": asked["scope"]}
    shown = render_template(
        "history.html",
        asked=asked,
        errors=errors,
        days=days,
        periods=_PERIODS,
        kind=kind,
        kinds={name: title for name, (title, _) in _KINDS.items()},
        page=page,
        started_at=start and start.at.replace(tzinfo=UTC),
        reached=page.next and page.next.at.replace(tzinfo=UTC),
        address_from=partial(_address, asked | {"kind": kind, "days": days}),
        # They name shards and rows of other teams.
        warnings=page.warnings if visit.rights.sees_all else [],
        labels=RowLabels([*versions, (RowId("Assignments", "", ""), about)]),
        undoable=_undoable(edits, is_later_page=start is not None),
        done=_DONE,
        label_of=label_of_write,
        row_address=row_address,
    )
    return shown, 422 if errors else 200


def _start() -> Bookmark | None:
    text = request.args.get("from")
    try:
        return Bookmark.from_text(text) if text else None
    except ValueError:
        abort(400)


def _address(search: dict[str, str], start: Bookmark | None) -> str:
    """The same search from another place."""
    query = search | {"from": start.text if start else ""}
    return f"{url_for('.index')}?{urlencode({name: v for name, v in query.items() if v})}"


def _filter(asked: dict[str, str], days: str, errors: dict[str, str]) -> HistoryFilter:
    """What is asked for. What is wrong with that goes into `errors`."""
    today, scope = visit.runtime.clock().date(), asked["scope"]
    first = date.min if days == "all" else today - timedelta(days=int(days))
    try:
        row = row_parts(asked["row"]) if asked["row"] else ()
    except ValueError:
        abort(400)
    try:
        scope = ScopeNames(visit.runtime).id_of(scope) if scope else ""
    except ValueError as error:
        errors["scope"] = f"That is no scope: {error}."
    return HistoryFilter(asked["principal"], scope, row, first)


def _own_teams() -> frozenset[str]:
    """The few partitions that have all that the visitor may see, if there are such."""
    rights = visit.rights
    is_wide = rights.sees_all or rights.scopes or OTHERS in rights.partitions
    return (
        frozenset() if is_wide or len(rights.partitions) > _MOST_READ_APART else rights.partitions
    )


def _may_see(entry: AuditEntry) -> bool:
    """Whether all of it is the visitor's business. One approval may be for several teams' rows."""
    rights = visit.rights
    if rights.sees_all or (entry.rows and all(map(rights.may_see_row, entry.rows))):
        return True
    return bool(entry.scope) and rights.is_approver_at(entry.scope)


def _undoable(edits: list[AuditEntry], *, is_later_page: bool) -> set[str]:
    """The ids of the edits that no later one is known to have overtaken."""
    latest = [*{each.rows: each for each in reversed(edits)}.values()]
    if is_later_page:
        # A later edit may be on a page before this one.
        latest = still_standing(visit.runtime, [e for e in latest if row_address(e.rows[0])])
    return {each.id for each in latest}


@blueprint.route("/history/undo", methods=["GET", "POST"])
@allow(edits_rows)
def undo() -> Reply:
    at = request.args.get("at", type=datetime.fromisoformat)
    edit = find_edit(visit.runtime, at, request.args.get("entry", "")) if at else None
    if edit is None:
        raise NotServed(404, "There is no such edit", "Find it in the history, and undo it there.")
    (row,) = edit.rows
    require(visit.rights.may_edit(row.table, row.partition))
    return show_or_save(prepare_undo(visit.runtime, edit), Wording("Undo the edit", "Undo it"))
