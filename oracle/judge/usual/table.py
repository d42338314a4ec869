"""Which piece serves which op. An op with none keeps its proven bound."""

from ...ops import Op
from .add import Add
from .log_add import LogAdd
from .mean import Mean
from .mul import Mul
from .piece import Piece
from .square_add import SquareAdd

PIECES: dict[Op, Piece] = {
    Op.ADD: Add(),
    Op.MEAN: Mean(),
    Op.SQUARE_ADD: SquareAdd(),
    Op.LOG_ADD: LogAdd(),
    Op.MUL: Mul(),
}
