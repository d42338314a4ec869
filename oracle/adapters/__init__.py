"""Who is tested: the adapter protocol, every form of target, and the built-in libraries."""

from .chain import chained
from .protocol import Adapter, Source
from .targets import BUILT_IN, Target, resolve, with_ops_of

__all__ = ["BUILT_IN", "Adapter", "Source", "Target", "chained", "resolve", "with_ops_of"]
