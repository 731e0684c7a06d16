"""Promise 8: what the oracle knows to be wrong shows in the row's status, and in Teams."""

from tests.simulation.keys_and_times import DAY, HOUR, MINUTE, MOST_SKEW
from tests.simulation.rows import DelegationRow, RoleRow, ScopeRow
from tests.simulation.trace import BrokenPromise
from tests.support.card_checks import told, untold

# Facts that are read hourly can keep a status as it was for that long.
_NOTICED_IN = 2 * HOUR
# The grant is as its row says, and only a renewal that nothing hangs on is wanting.
_NOTHING_WRONG = (
    "activated",
    "the policy forbids what has no end",
    "its policy's edit cannot be read",
)
_TOLD_IN, _SECOND_TURN = 2 * HOUR, 15 * MINUTE


class Reporting:
    def __init__(self, memory, duties, trace):
        self._memory, self._duties, self._trace = memory, duties, trace
        # Each row's status and since when it has had that reason; when each complaint arose.
        self._statuses, self._complaints = {}, {}
        self._rows_ever = set()
        # The name of the item that was last filled with garbage, and when.
        self._damaged, self._damaged_at = "", None
        self._faults_by_then = 0

    def note(self, status_of):
        desired, now, before = self._memory.desired, self._memory.clock(), self._statuses
        self._statuses = {}
        if not self._memory.is_settled or self._duties.is_pressing:
            self._complaints = {}
        self._rows_ever.update(desired.rows.items())
        for id_ in sorted({*desired.rows, *desired.unusable}):
            status, (old, since) = status_of(id_), before.get(id_, (None, now))
            same = status and old and status.reason == old.reason
            self._statuses[id_] = status, since if same else now
            if status and not same:
                self._trace.say("status", f"{id_}: {status.reason}")

    def check(self, out_of_sight):
        """A sum of shards, or a card, comes a turn after its pass, so each gets a second turn."""
        now, earlier = self._memory.clock(), self._complaints
        found = (*self._wrong_statuses(), *self._missing_cards(), *self._untold_damage())
        found = (*out_of_sight, *found)
        self._complaints = {text: earlier.get(text, now) for text in found}
        for text, since in self._complaints.items():
            if now >= since + _SECOND_TURN:
                raise BrokenPromise(9 if text in out_of_sight else 8, text)

    def next_look(self):
        return self._memory.clock() + _SECOND_TURN if self._complaints else None

    def check_announced(self, key, since):
        """People hear of a removal that no row asks for before it is made."""
        memory, tenant = self._memory, self._memory.actual.tenant
        both = tuple(filter(None, (key, key.rival)))
        asked = any(desired.wish(each).rows for desired in memory.possible for each in both)
        asked = asked or memory.approvals.may_have_ended(key, memory.clock() + MOST_SKEW)
        if asked or memory.lingering(key) or memory.outages or memory.last_fault > since - HOUR:
            return
        labels = [f"{key.type} {name} for".lower() for name in memory.actual.names_of(key.role)]
        cards = zip(tenant.teams.posts, told(tenant), strict=True)
        recent = [card for post, card in cards if post.time >= since and not card.cleared]
        self._trace.count("told", "removals checked for an announcement")
        if not any(each in c.text.lower() or c.unlisted for c in recent for each in labels):
            raise BrokenPromise(8, f"{key} was removed, and no card had announced that.")

    def expect_damage_told(self, name):
        memory = self._memory
        if not memory.outages:
            self._damaged, self._damaged_at = name, memory.clock()
            self._faults_by_then = memory.faults

    def check_after_sleep(self, shown_as_ok):
        """No pass has run for over an hour, so nobody knows that a grant is as its row says."""
        rows = self._memory.desired.grant_rows
        for id_ in shown_as_ok:
            if id_ in rows and "*" not in rows[id_].scope:
                raise BrokenPromise(8, f"{id_} says ok, though no pass has run for an hour.")

    def check_events(self, entries):
        published = {event["id"] for event in self._memory.actual.tenant.published}
        self._trace.counts["told", "outcome events"] = len(published)
        for entry in entries:
            if entry.kind == "write" and entry.result == "accepted" and entry.id not in published:
                raise BrokenPromise(8, f"No outcome event was published for request {entry.id}.")

    def check_at_the_end(self):
        teams = self._memory.actual.tenant.teams
        self._trace.counts["told", "cards"] = len(teams.posts)
        if teams.dropped:
            raise BrokenPromise(8, f"Teams dropped cards: {dict(teams.dropped)}.")

    def _untold_damage(self):
        """A later fault may have ended the one process that saw the damage."""
        memory, tenant, since = self._memory, self._memory.actual.tenant, self._damaged_at
        if memory.faults > self._faults_by_then or memory.outages:
            self._damaged = ""
        if not self._damaged or memory.clock() < since + _TOLD_IN:
            return
        self._trace.count("told", "damaged items checked against the cards")
        cards = zip(tenant.teams.posts, told(tenant), strict=True)
        if any(post.time >= since and self._damaged in card.text for post, card in cards):
            self._damaged = ""
        else:
            yield f"No card has told that {self._damaged} was damaged."

    def _wrong_statuses(self):
        desired = self._memory.desired
        for id_, (status, _) in self._statuses.items():
            if status is None:
                # A status goes with its row. If the row is back before a pass has missed it, the
                # status table waits for the daily tidying; `status` and the alerts do not.
                back = self._memory.put_back_at.get(id_)
                if not back or self._memory.clock() > back + DAY + HOUR:
                    yield f"{id_} has no status."
            elif status.state != "ok":
                if not status.reason or len(status.message.split()) < 3:
                    yield f"{id_} is {status.state}, and does not say why."
            elif id_ in desired.invalid:
                yield f"{id_} is invalid, and its status says ok."
            elif not isinstance(row := desired.rows[id_], ScopeRow | DelegationRow):
                yield from (f"{id_} says ok, but {unmet}." for unmet in self._unmet(row))

    def _unmet(self, row):
        desired, now, excused = self._memory.desired, self._memory.clock(), self._duties.excused
        if row.scope == "*":
            covered = (key for key in excused if desired.rules(key.scope).scope)
            keys = [key for key in covered if desired.speaks_of(row, key)]
        else:
            keys = desired.keys_of(row, self._memory.actual.scopes())
        for key in keys:
            why, since = excused.get(key, ("", now))
            no_match = "*" in row.scope and why == "the scope is gone"
            noticed = now > max(since, self._memory.last_short_list) + _NOTICED_IN
            if noticed and why not in _NOTHING_WRONG and not no_match:
                yield f"{key} is not as it says ({why})"

    def _missing_cards(self):
        memory, now = self._memory, self._memory.clock()
        standing = {
            id_: (status.state, status.reason)
            for id_, (status, since) in self._statuses.items()
            if status and status.state != "ok" and now > max(since, memory.last_fault) + _TOLD_IN
        }
        if memory.outages or not standing:
            return
        self._trace.counts["told", "statuses checked against the cards"] += len(standing)
        for id_, reason in untold(memory.actual.tenant, standing).items():
            if not self._is_told_of_another_row(id_, standing[id_]):
                yield f"No card has told that {id_} is {reason}."

    def _is_told_of_another_row(self, id_, status):
        """A grant, policy or role is told of once, under a row that speaks or spoke of it."""
        desired, actual = self._memory.desired, self._memory.actual
        if id_ in desired.invalid or id_.table not in ("Assignments", "Policies", "Roles"):
            return False
        others = {
            other: status
            for other, row in self._rows_ever
            if other != id_ and other.table == id_.table and _overlap(row, desired.rows[id_])
        }
        return len(untold(actual.tenant, others)) < len(others) or self._is_open(id_, status[1])

    def _is_open(self, id_, reason):
        """Or under no row, if it had none at the time."""
        row, actual, subjects = self._memory.desired.rows[id_], self._memory.actual, set()
        if id_.table != "Assignments":
            return False
        whats = [f"{row.type} {label}" for label in actual.labels_of(row.role)]
        whats = [""] if row.scope == "*" else whats
        # Graph gives no names to a service that may not read the directory.
        whos = actual.tenant.principal(row.principal).name, row.principal
        labels = [f"{what} for {who} at ".lower() for what in whats for who in whos]
        for card in told(actual.tenant):
            if card.code == reason:
                named = {line for line in card.lines if any(x in line.lower() for x in labels)}
                subjects = subjects - named if card.cleared else subjects | named
        return bool(subjects)


def _overlap(one, other):
    if isinstance(one, RoleRow):
        return one.name == other.name
    if getattr(one, "principal", "") != getattr(other, "principal", ""):
        return False
    one_scope = "*" in one.scope + other.scope or one.scope.lower() == other.scope.lower()
    return one_scope and (one.role == other.role or "*" in (one.role, other.role))
