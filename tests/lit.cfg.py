# Every .mlir file under tests/ is a lit test. ctest passes the folders as parameters.
import os
from pathlib import Path

import lit.formats

config.name = "tensmith"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = lit_config.params["output"]
config.environment["PATH"] = os.pathsep.join([lit_config.params["tools"], config.environment["PATH"]])
