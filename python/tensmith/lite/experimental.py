"""Stands in for `tf.lite.experimental`."""

from tensmith.lite.interpreter import OpResolverType, load_delegate

__all__ = ["OpResolverType", "load_delegate"]
