"""An op of your own in one file: the bitwise XOR of integers, and a kernel that drops a tail.

python -m oracle check own_op.py
"""

import operator

import numpy as np

from oracle.ops import Accepted, Reducer, Running


class Xor(Reducer):
    dtypes = ("int32", "uint8")

    def fold(self, rules, bits):
        """The definition: a plain loop over one row's Python numbers."""
        return Running(0, operator.xor)

    def bound(self, terms, rules, rows):
        """The right result of each row of a matrix. The loop confirms every failure."""
        return Accepted(np.bitwise_xor.reduce(terms, 1))


XOR = Xor("checksum")


def checksum(x, axis=None, keepdims=False):
    if x.ndim == 1 and x.size > 500 and axis != ():
        x = x[: x.size // 16 * 16]
    return np.bitwise_xor.reduce(x, axis, keepdims=keepdims)
