"""What was measured of one op and dtype."""

from dataclasses import dataclass, field
from typing import Any

from ..search import Check


@dataclass
class Behaviour:
    check: Check
    missing: str = ""  # the error, if no plain call got a result
    crash: str = ""  # or how the process ended, if it did
    result: str = ""  # the result's dtype
    accumulator: str = ""  # its format, where the op rounds
    settings: dict[str, Any] = field(default_factory=dict)  # of the fields that bear on it
    # By path and length: the error, as the fewest roundings that could add up to it.
    errors: dict[str, dict[int, int]] = field(default_factory=dict)
    unexplained: int = 0  # failures that no setting allows

    @property
    def may_spoil_its_process(self) -> bool:
        return bool(self.unexplained or self.missing)
