"""What an implementation must offer to be checked."""

from typing import NamedTuple, Protocol, runtime_checkable

from numpy.typing import ArrayLike

from ..model.case import Case
from ..model.contract import Contract


@runtime_checkable
class Adapter(Protocol):
    """Runs one case. It must not repair the result.

    It may also have:

    - `gradient(case, upstream)`, the vector-Jacobian product, shaped like `case.x`;
    - `ops`, the ops it has, where that is not all of them;
    - `known`, a list of `Known` entries;
    - `compiles_per_shape = True`, to get few shapes with many values each;
    - `on_accelerator = True`, to get one worker process by default;
    - `source(case)`, the `Source` of the same call, or None.
    """

    contract: Contract

    def reduce(self, case: Case) -> ArrayLike: ...


class Source(NamedTuple):
    """Python for a reproducer: statements that run once, and an expression for the result.

    Both may use `np`. The expression may use `x`, and `upstream` in a gradient's case.
    """

    setup: tuple[str, ...]
    call: str

    def attribute(self, name: str) -> "Source":
        return Source(self.setup, f"{self.call}.{name}")
