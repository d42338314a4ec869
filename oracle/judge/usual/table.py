"""Which piece serves which op. An op with none keeps its proven bound."""

from ...model.operation import Op
from .add import Add
from .log_add import LogAdd
from .mean import Mean
from .mul import Mul
from .simulation import Simulation
from .square_add import SquareAdd

PIECES: dict[Op, Simulation] = {
    Op.ADD: Add(),
    Op.MEAN: Mean(),
    Op.SQUARE_ADD: SquareAdd(),
    Op.LOG_ADD: LogAdd(),
    Op.MUL: Mul(),
}
