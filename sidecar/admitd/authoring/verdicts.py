"""What a decision came to, and why, in the words that all the policy tools use."""

from msgspec import Struct

from admitd.admission.decision import Decision
from admitd.admission.record import DecisionRecord
from admitd.contracts.reasons import Outcome, Reason


class Verdict(Struct, frozen=True, gc=False):
    outcome: Outcome
    reason: Reason | None
    rule_id: str

    @classmethod
    def of(cls, decision: Decision | DecisionRecord) -> "Verdict":
        return cls(decision.outcome, decision.reason, decision.rule_id)

    @property
    def cause(self) -> str:
        if self.reason is None and not self.rule_id:
            return "default"
        return f"{self.reason or Reason.RULE} {self.rule_id}".rstrip()

    def __str__(self) -> str:
        return f"{self.outcome.lower()} ({self.cause})"
