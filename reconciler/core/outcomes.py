"""What the outcome of a write, or the loss of a whole shard, does to the ledger."""

from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from reconciler.core.errors import classify
from reconciler.core.planners.grants import records
from reconciler.core.reasons import Reason
from reconciler.core.state import backoff, exposures
from reconciler.core.state.changes import Intent, Outcome
from reconciler.core.state.ledger import CountedWrite, Ledger, WriteHistory
from reconciler.core.state.listing import GRANT_TYPES
from reconciler.core.state.privileges import PrivilegeRecord


def settle(ledger: Ledger, outcomes: Iterable[tuple[Intent, Outcome]], now: datetime) -> Ledger:
    """The ledger with the outcomes of these writes recorded in it."""
    grants = dict(ledger.records)
    histories = dict(ledger.traces)
    counted = list(ledger.counted)
    settled = dict(ledger.settled)
    exposed = ledger.exposed
    for intent, outcome in outcomes:
        is_first_outcome = intent.request_id not in settled
        settled[intent.request_id] = outcome
        change, text = intent.change, intent.change.key.text
        history = histories.get(text, WriteHistory())
        exposed = exposures.after_outcome(exposed, intent, outcome)
        if _is_harmless_refusal(intent, outcome):
            grants[text] = replace(
                grants.get(text) or ledger.record_of(text), not_extended_at=intent.at
            )
            continue
        if outcome.result != "accepted":
            # With no refusal it was a crash of ours, which is no reason to back off.
            if outcome.refusal and not outcome.superseded and is_first_outcome:
                histories[text] = backoff.refused(
                    history, change, outcome.refusal, now, was_sent=outcome.result != "unsent"
                )
            continue
        # A pass that ends between two twins must not make the next one wait.
        if not change.partial:
            histories[text] = backoff.accepted(history, intent)
        if change.puts_back and text in grants:
            grants[text] = records.after_put_back(grants[text], intent)
        elif change.key.type in GRANT_TYPES and not change.puts_back:
            grants[text] = records.after_write(grants.get(text) or ledger.record_of(text), intent)
        counted += (CountedWrite(intent.at, each.limit, each.subject) for each in change.all_counts)
    return replace(
        ledger,
        records=grants,
        traces=histories,
        counted=tuple(counted),
        settled=settled,
        exposed=exposed,
    )


def _is_harmless_refusal(intent: Intent, outcome: Outcome) -> bool:
    """Whether Azure refused an extension that can wait, for no reason that somebody could mend."""
    if not intent.change.can_wait or outcome.result != "refused" or not outcome.refusal:
        return False
    handling = classify(outcome.refusal)
    return handling.reason is Reason.REFUSED and handling.try_next_step


def after_shard_is_gone(ledger: Ledger, now: datetime) -> Ledger:
    """The ledger of a shard that was deleted or cancelled.

    The records are kept. Should the shard return, its grants count as new, except that a revoked
    grant stays revoked, and one that is back with less than it had has been cut.
    """
    kept = {
        text: replace(record, had=False, ends=None, life=records.ended(record, now).life)
        for text, record in ledger.records.items()
        if not record.revoked_since
    }
    # Having been ours is all that says of an ordinary grant that it is not hand-made. Its
    # assignment's name is not known, so none that turns up after a pass has missed it can match.
    known = {
        text: PrivilegeRecord(is_legitimate=True, name="unknown")
        for text, record in ledger.records.items()
        if record.is_owned and not record.missing_since
    }
    return replace(ledger, records=ledger.records | kept, privileges=known | ledger.privileges)
