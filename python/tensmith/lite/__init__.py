"""Stands in for `tf.lite`."""

from tensmith.lite import experimental
from tensmith.lite.converter import OpsSet, Optimize, RepresentativeDataset, TargetSpec, TFLiteConverter
from tensmith.lite.interpreter import Interpreter, OpResolverType, SignatureRunner, load_delegate

__all__ = [
    "Interpreter",
    "OpResolverType",
    "OpsSet",
    "Optimize",
    "RepresentativeDataset",
    "SignatureRunner",
    "TFLiteConverter",
    "TargetSpec",
    "experimental",
    "load_delegate",
]
