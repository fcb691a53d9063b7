"""Stands in for `tf.lite`."""

from tensmith.lite import experimental
from tensmith.lite.interpreter import Interpreter, OpResolverType, SignatureRunner, load_delegate

__all__ = ["Interpreter", "OpResolverType", "SignatureRunner", "experimental", "load_delegate"]
