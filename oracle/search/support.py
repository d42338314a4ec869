"""Whether a target has an op and dtype at all."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from ..adapters import Target
from ..judge import Failure
from ..judge.failures import Raised, Refusal
from ..model.contract import Contract, Setting, pairs
from ..model.operation import Op
from ..model.scopes import Scope
from ..run.runner import Runner
from .sources import simplest


def is_unsupported(
    failures: Iterable[Failure | None],
    op: Op,
    dtype: str,
    contract: Contract,
    op_works: Callable[[], bool],
) -> bool:
    """Whether a target turned down an op and dtype on purpose, and was free to.

    `failures` are those of plain calls, and `op_works` says whether another dtype gets a result.
    """
    needs_op = False
    for failure in failures:
        if not isinstance(failure, Raised) or not failure.may_be_meant:
            return False
        needs_op |= failure.refuses is Refusal.DTYPE
    dtype_promised = contract.setting("dtypes", op, dtype) is not None
    op_promised = contract.ops is not None
    if not (needs_op or dtype_promised or op_promised):
        return True
    return not dtype_promised if op_works() else not (needs_op or op_promised)


def setting_without(
    op: Op, working: Callable[[Op], Iterable[str]], ops: Iterable[Op]
) -> Setting | None:
    """The setting that leaves out what never gives a result. `working` lists an op's dtypes."""
    if dtypes := list(working(op)):
        return Setting("dtypes", dtypes, Scope(op))
    others = [str(other) for other in ops if other is not op and any(working(other))]
    return Setting("ops", others) if others else None


def other_dtypes(contract: Contract, op: Op, dtype: str) -> Sequence[str]:
    """Those that the contract allows for the op, the likeliest to work first."""
    others = [each for _, each in pairs(contract, op, among=[op]) if each != dtype]
    return sorted(others, key=lambda each: (each != "float32", "float" not in each))


def working_dtypes(target: Target, runner: Runner, op: Op) -> Iterator[str]:
    """The dtypes of which the simplest case gets a result, right or wrong."""
    for _, dtype in pairs(target.contract, op, among=target.ops):
        rules = target.rules(op, dtype)
        case = simplest(rules)[0]
        outcome = runner.run(case, rules)
        if not isinstance(outcome.verdict.failure, Raised):
            yield dtype
