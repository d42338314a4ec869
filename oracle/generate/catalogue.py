"""Which patterns fill which op's input."""

from collections.abc import Callable
from functools import lru_cache, partial

from ..model.operation import Op
from ..model.rules import Rules
from .integers import integer_product_patterns, integer_sum_patterns
from .logs import log_patterns
from .patterns import Pattern
from .products import product_patterns
from .selections import logic_patterns, order_patterns
from .sums import square_patterns, sum_patterns

_Maker = Callable[[Rules], list[Pattern]]

_FLOATS_AND_INTEGERS: dict[Op, tuple[_Maker, ...]] = {
    Op.ADD: (sum_patterns, integer_sum_patterns),
    Op.SQUARE_ADD: (square_patterns, partial(integer_sum_patterns, squares=True)),
    Op.LOG_ADD: (log_patterns,),
    Op.MUL: (product_patterns, integer_product_patterns),
    Op.MIN: (order_patterns, order_patterns),
    Op.MAX: (order_patterns, order_patterns),
    Op.AND: (logic_patterns, logic_patterns),
    Op.OR: (logic_patterns, logic_patterns),
    Op.MEAN: (partial(sum_patterns, divides=True),),
}


@lru_cache(maxsize=256)
def patterns_for(rules: Rules) -> dict[str, Pattern]:
    """The patterns by name. The first shows every term best, and one is always called "lone"."""
    draw = _FLOATS_AND_INTEGERS[rules.op][not rules.floating]
    return {pattern.name: pattern for pattern in draw(rules)}
