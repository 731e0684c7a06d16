"""Takes the claims that are outside their partition's bounds out of a plan, until approved.

This happens before claims are merged, so a claim that is taken out owns nothing and overrules
nobody. Unless another partition's claim on the same grant is in force, some stay in:

| the claim is                               | it                                        |
|--------------------------------------------|-------------------------------------------|
| on a grant that its partition owns already | keeps it on its old terms, and is held    |
| `absent` or an earlier Until, on the same  | takes effect, if nobody else wants it     |
| `ignore`, and older than the bound         | goes on sparing the grant, and is held    |

While the bounds cannot be told, whatever was in force stays so, and only what is new is held.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from reconciler.core.ids import Key, RowId, fingerprint
from reconciler.core.planners.grants.bounds import Bounds, Breach
from reconciler.core.planners.grants.model import DeclaredGrant, counterpart_of, terms_of
from reconciler.core.state.facts import KnownFacts
from reconciler.core.state.ledger import BoundsRecord, Ledger, Resolved, Standing
from reconciler.core.state.listing import Listing
from reconciler.core.tables.schema import ASSIGNMENTS
from reconciler.core.tables.snapshot import APPROVAL_LIFE, Snapshot

Claims = Mapping[Key, list[DeclaredGrant]]
# Who has released a token for a grant and its rows, or "" if nobody has.
ApprovedBy = Callable[[str, Key, Sequence[RowId]], str]


class HeldClaim(NamedTuple):
    """A claim that waits for approval, with all the rows of its partition that make it."""

    claim: DeclaredGrant
    why: str
    token: str
    # Whether it is in force meanwhile, since it is older than the bound.
    is_in_force: bool


@dataclass
class OutOfBounds:
    """What became of the claims that are outside their bounds in one shard."""

    # By token.
    held: dict[str, HeldClaim] = field(default_factory=dict)
    # The token with which each grant's claim was approved.
    approved: dict[Key, str] = field(default_factory=dict)
    # Grants that are declared only because their partition owned them already.
    kept: set[Key] = field(default_factory=set)
    record: BoundsRecord = field(default_factory=BoundsRecord)


class ClaimsInBounds:
    """Sorts one shard's claims. `resolved` has the version of each row that they come from."""

    def __init__(
        self,
        snapshot: Snapshot,
        listing: Listing,
        ledger: Ledger,
        facts: KnownFacts,
        resolved: Mapping[str, Resolved],
        approved_by: ApprovedBy,
    ) -> None:
        self._listing, self._ledger, self._resolved = listing, ledger, resolved
        self._now = facts.now
        self._bounds = Bounds(snapshot, facts)
        self._moved = set(snapshot.moved)
        self._last = ledger.bounds
        self._mark = _mark_of(snapshot)
        self._approved_by = approved_by
        self._standings: dict[str, Standing] = {}
        self._owned: dict[str, dict[str, str]] = {}
        self.result = OutOfBounds()

    def in_force(self, claims: Claims) -> Claims:
        """The claims that count. The rest are in `result`."""
        allowed: dict[Key, list[DeclaredGrant]] = {key: [] for key in claims}
        outside: list[tuple[DeclaredGrant, Breach]] = []
        for key, same_key in claims.items():
            for claim in same_key:
                breach = self._bounds.breach(_partition(claim), key)
                if breach and not self._honour_approval(claim, same_key):
                    outside.append((claim, breach))
                else:
                    allowed[key].append(claim)
        staying = [self._decide(claim, breach, allowed, claims) for claim, breach in outside]
        for claim in filter(None, staying):
            allowed[claim.key].append(claim)
        self.result.record = BoundsRecord(self._mark, self._standings, self._spent(), self._owned)
        return {key: same_key for key, same_key in allowed.items() if same_key}

    def _honour_approval(self, claim: DeclaredGrant, same_key: list[DeclaredGrant]) -> bool:
        """Whether the claim is approved. It then stays so for as long as it is made."""
        id_, token = _id_of(claim), self._token(claim)
        rows = [other.rows[0] for other in same_key if _id_of(other) == id_]
        was_approved = self._last.standings.get(id_) == "approved"
        if not (was_approved or self._approved_by(token, claim.key, rows)):
            return False
        self._standings[id_] = "approved"
        self.result.approved[claim.key] = token
        return True

    def _decide(
        self, claim: DeclaredGrant, breach: Breach, allowed: Claims, claims: Claims
    ) -> DeclaredGrant | None:
        """What stays in force of a claim that is neither within its bounds nor approved."""
        key = claim.key
        if not breach.is_certain and claim.state != "present" and self._is_older_than_bound(claim):
            self._standings[_id_of(claim)] = "kept"
            return claim
        if claim.row.is_leaver:
            is_wanted = any(other.state == "present" for other in allowed[key])
            if is_wanted or key in self._listing.grants:
                self._hold(claim, breach)
            return None
        if _is_contested(claim, allowed):
            self._hold(claim, breach)
            return None
        if owned := self._as_owned(claim):
            return self._decide_owned(claim, owned, breach, claims)
        if self._is_older_than_bound(claim):
            is_live = key in self._listing.grants
            if claim.state == "ignore" and not self._is_owned(key):
                self._hold(claim, breach, is_in_force=True)
                return claim
            if claim.state == "absent" and not is_live:
                self._standings[_id_of(claim)] = "kept"
                return claim
        self._hold(claim, breach)
        return None

    def _decide_owned(
        self, claim: DeclaredGrant, owned: DeclaredGrant, breach: Breach, claims: Claims
    ) -> DeclaredGrant:
        """What stays in force of a claim on a grant that its partition owns as `owned`."""
        self.result.kept.add(claim.key)
        is_unchanged = _id_of(claim) == _id_of(owned)
        others_want_it = any(
            other.state == "present" and _partition(other) != _partition(claim)
            for other in claims[claim.key]
        )
        if not is_unchanged and (others_want_it or not _only_gives_up(claim, owned)):
            self._hold(claim, breach)
            return owned
        if claim.state == "absent" or not breach.is_certain:
            self._standings[_id_of(claim)] = "kept"
        elif self._last.standings.get(_id_of(owned)) == "approved":
            self._standings[_id_of(claim)] = "approved"
        else:
            self._hold(claim, breach, is_in_force=True)
        return claim

    def _as_owned(self, claim: DeclaredGrant) -> DeclaredGrant | None:
        """The claim on the terms on which its partition owns the grant, if it does."""
        text = claim.key.text
        record = self._ledger.records.get(text)
        if not (record and record.had and record.row and record.row.partition == _partition(claim)):
            return None
        last = self._ledger.resolved.get(record.row.key)
        versions = (
            self._resolved[claim.rows[0].key].cells,
            last.cells if last else {},
            self._last.owned.get(text, {}),
        )
        for cells in versions:
            row = ASSIGNMENTS.read(cells).row
            if row and row.state == "present" and terms_of(row) == record.terms:
                self._owned[text] = cells
                return replace(claim, row=row, state="present", terms=record.terms)
        return None

    def _is_owned(self, key: Key) -> bool:
        record = self._ledger.records.get(key.text)
        return record is not None and record.is_owned

    def _is_older_than_bound(self, claim: DeclaredGrant) -> bool:
        """Whether the claim was in force when the bound that excludes it came, and ever since."""
        if standing := self._last.standings.get(_id_of(claim)):
            return standing == "kept"
        row = claim.rows[0].key
        is_unedited = self._ledger.resolved.get(row) == self._resolved[row]
        return is_unedited and self._mark != self._last.mark

    def _hold(self, claim: DeclaredGrant, breach: Breach, *, is_in_force: bool = False) -> None:
        self._standings[_id_of(claim)] = "kept" if is_in_force else "held"
        # A row that has left this shard is judged where it is now.
        if claim.rows[0] in self._moved:
            return
        token = self._token(claim)
        rows: tuple[RowId, ...] = claim.rows
        if twin := self.result.held.get(token):
            claim, rows = twin.claim, (*twin.claim.rows, *rows)
        held = HeldClaim(replace(claim, rows=rows), breach.why, token, is_in_force)
        self.result.held[token] = held

    def _token(self, claim: DeclaredGrant) -> str:
        """The claim's token. It changes when an approval of it ends, so that none comes back."""
        spent_at = self._last.spent.get(_id_of(claim))
        return fingerprint("bounds", _id_of(claim), spent_at.timestamp() if spent_at else "")

    def _spent(self) -> dict[str, datetime]:
        """When each approved claim was last given up, while that bears on its token."""
        spent = {
            id_: at
            for id_, at in self._last.spent.items()
            if id_ in self._standings or self._now <= at + APPROVAL_LIFE
        }
        for id_, standing in self._last.standings.items():
            if standing == "approved" and id_ not in self._standings:
                spent[id_] = self._now
        return spent


def _partition(claim: DeclaredGrant) -> str:
    return claim.rows[0].partition


def _id_of(claim: DeclaredGrant) -> str:
    """A fingerprint of what a partition says of one grant, under whichever RowKey."""
    return fingerprint(_partition(claim), claim.key.text, claim.state, claim.terms)


def _mark_of(snapshot: Snapshot) -> str:
    """A fingerprint of all that the shard's bounds follow from, or "" where there are none."""
    versions = [row.version for row in snapshot.delegations]
    return fingerprint(*versions, *snapshot.ancestors) if versions else ""


def _is_contested(claim: DeclaredGrant, allowed: Claims) -> bool:
    """Whether another partition rightly speaks of the grant, or of the one that takes its slot."""
    rivals = list(allowed[claim.key])
    if counterpart := counterpart_of(claim.key):
        rivals += (other for other in allowed.get(counterpart, ()) if other.state != "absent")
    return any(_partition(rival) != _partition(claim) for rival in rivals)


def _only_gives_up(claim: DeclaredGrant, owned: DeclaredGrant) -> bool:
    """Whether the claim removes the owned grant, or brings its Until forward and no more."""
    if claim.state != "present":
        return claim.state == "absent"
    until, old_until = claim.row.until, owned.row.until
    is_sooner = until is not None and (old_until is None or until < old_until)
    return is_sooner and terms_of(replace(claim.row, until=old_until)) == owned.terms
