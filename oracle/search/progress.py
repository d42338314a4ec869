"""What a run has found so far, kept where an interruption or an error of ours cannot lose it."""

from collections import defaultdict
from dataclasses import replace

from ..diagnose.finding import Finding
from .checks import Check, Options, Result
from .draft import Draft

CUT_SHORT = "the run was cut short, so this case may not be minimal"


class Progress:
    """Takes the events of sessions: drafts, findings, and last each check's result."""

    def __init__(self, options: Options) -> None:
        self.results: list[Result] = []
        self._options = options
        self._drafts: dict[Check, Draft] = {}
        self._findings: dict[Check, dict[object, Finding]] = defaultdict(dict)

    def add(self, event: Draft | Finding | Result | None) -> None:
        if isinstance(event, Draft):
            self._drafts[event.check] = event
        elif isinstance(event, Finding):
            check = Check(event.op, event.dtype, event.gradient, event.function)
            self._findings[check][event.cause] = event
            self._drafts.pop(check, None)
        elif event is not None:
            for finding in event.findings:  # one that a probe made belongs to another dtype
                self._findings.pop(event.check._replace(dtype=finding.dtype), None)
            if not event.findings:  # a worker died, and the failure did not recur in the next
                event.findings = self._unfinished(event.check)
            self._drafts.pop(event.check, None)
            self.results.append(event)

    def close(self) -> None:
        """Add a result for each check that did not end, but had failed."""
        for check in dict.fromkeys([*self._findings, *self._drafts]):
            if findings := self._unfinished(check):
                self.results.append(Result(check, findings=findings))

    def _unfinished(self, check: Check) -> list[Finding]:
        findings = list(self._findings.pop(check, {}).values())
        draft = self._drafts.pop(check, None)
        # Beside a finding of its kind, a draft is most likely that fault again.
        if draft and all(each.kind is not draft.diagnosis.failure.kind for each in findings):
            finding = draft.finding(self._options)
            findings.append(replace(finding, needs=(*finding.needs, CUT_SHORT)))
        return findings
