"""Under `strict`, a change that weakens a policy waits for approval."""

from collections.abc import Iterator

from reconciler.core.approvals.judge import Judge
from reconciler.core.guards.context import GuardContext, Verdicts
from reconciler.core.guards.tokens import hold
from reconciler.core.ids import fingerprint
from reconciler.core.reasons import Reason
from reconciler.core.state.changes import Verdict
from reconciler.core.tables.rules import RulesByScope


def hold_weaker_policies(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Hold the whole of a change that weakens a policy in a strict scope.

    Meanwhile grants are made and renewed under the policy as it is.
    """
    for key, verdict in verdicts.items():
        if verdict.due and (token := _token(verdict, context.rules_by_scope)):
            strict = context.rules_by_scope.at(key.scope).why_strict
            what = f"It weakens the policy: {'; '.join(verdict.due.weakens)}. {strict}."
            yield hold(verdict, context, Reason.WEAKER_POLICY, what, [token])


def will_be_held(verdict: Verdict, rules_by_scope: RulesByScope, judge: Judge) -> bool:
    """Whether the policy's change waits for approval, so that no renewal may wait for it."""
    token = _token(verdict, rules_by_scope)
    return bool(token) and not judge.approved_by(token, verdict.key, verdict.rows)


def _token(verdict: Verdict, rules_by_scope: RulesByScope) -> str:
    """The token for these settings on the policy as it is now, or "" if they need no approval."""
    change = verdict.due
    if not (change and change.weakens and rules_by_scope.at(change.key.scope).is_strict):
        return ""
    return fingerprint("policy", change.key.text, change.terms, change.basis)
