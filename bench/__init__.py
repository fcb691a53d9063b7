"""The benchmark: Tensmith against other CPU runtimes, on the same models, in one interleaved run."""

import os
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
PROGRAM = BUILD / "bin" / "tensmith"

# Set before any peer is imported, here and in child processes: no usage reports, no start-up chatter.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
