"""A diagnosis on its way to being a finding."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..adapters import Source, Target
from ..adapters.spelling import as_python
from ..arrays.formatting import command_line
from ..diagnose.finding import Finding
from ..diagnose.investigate import Diagnosis
from ..diagnose.reproducer import reproducer
from ..files.cases import Calls, store_calls
from ..judge import Kind
from .checks import Check, Options


@dataclass(frozen=True)
class Draft:
    """All that it takes to write up a failure without the target, as after an interruption."""

    check: Check
    diagnosis: Diagnosis
    sources: tuple[Source, ...]  # one for each call
    spec: str | None

    @classmethod
    def of(cls, diagnosis: Diagnosis, check: Check, target: Target) -> "Draft":
        return cls(check, diagnosis, tuple(map(target.source, diagnosis.calls.all)), target.spec)

    def finding(self, options: Options) -> Finding:
        """The finding, with its case saved in the store if there is one."""
        found, path, rerun = self.diagnosis, None, ""
        if options.store is not None:
            try:
                path = options.store / store_calls(found.calls, options.cwd / options.store).name
            except OSError as error:
                rerun = f"the case could not be saved in {options.store}: {error.strerror}"
        if path and self.spec:
            settings = [word for each in options.settings for word in ("--contract", each)]
            rerun = command_line(
                "python", "-m", "oracle", "replay", self.spec, str(path), *settings
            )
        exact = found.reads_outside or any(need.key == "alignment" for need in found.needs)
        script = reproducer(found.calls, found.failure, self.sources, exact_memory=exact, path=path)
        return replace(
            found.finding(),
            function=self.check.function,
            reproducer=script,
            known=self._known(path),
            path=path,
            rerun=rerun,
        )

    def _known(self, path: Path | None) -> str:
        """Without a case file, the witness is made of the reproducer's arrays."""
        found, case = self.diagnosis, self.diagnosis.calls.case
        if found.stateful or (path is None and found.calls != Calls(case)):
            return ""
        witness = as_python(case) if path is None else repr(path.as_posix())
        when = found.conditions.with_lengths_of(found.narrowed or found.conditions).source
        kind = "" if found.failure.kind is Kind.VALUE else f", kind={str(found.failure.kind)!r}"
        return f'oracle.Known("REASON", witness={witness}, when=lambda case: {when}{kind})'
