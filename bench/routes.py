"""The peers, and the routes by which each gets a model. Every route is tried, and the fastest correct one counts."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.cases import Case

Command = list[str | Path]


@dataclass(frozen=True)
class Conversion:
    file: str
    packages: tuple[str, ...]
    # The commands that turn a case into the given file.
    commands: Callable[[Case, Path], list[Command]]


@dataclass(frozen=True)
class Route:
    engine: str
    name: str
    applies: Callable[[Case], bool] = lambda case: True
    conversion: Conversion | None = None


@dataclass(frozen=True)
class Peer:
    title: str
    package: str


def tf2onnx(flag: str, source: Path, target: Path) -> list[Command]:
    return [[sys.executable, "-m", "tf2onnx.convert", "--opset", "18", flag, source, "--output", target]]


def iree(file: str, *flags: str) -> Conversion:
    def commands(case: Case, target: Path) -> list[Command]:
        tools, tosa = Path(sys.executable).parent, target.with_suffix(".mlirbc")
        host = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
        tuned = ["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3", *flags]
        return [
            [tools / "tosa-converter-for-tflite", case.model, "--bytecode", "-o", tosa],
            [tools / "iree-compile", *host, *tuned, tosa, "-o", target],
        ]

    return Conversion(file, ("iree-base-compiler", "tosa-converter-for-tflite"), commands)


def has_saved_model(case: Case) -> bool:
    return case.saved_model is not None


ONNX_OF_TFLITE = Conversion("tflite.onnx", ("tf2onnx",), lambda case, target: tf2onnx("--tflite", case.model, target))
ONNX_OF_SAVED_MODEL = Conversion(
    "saved_model.onnx", ("tf2onnx",), lambda case, target: tf2onnx("--saved-model", case.folder / "saved_model", target)
)

# A key is also the name of the peer's module in engines/.
PEERS = {
    "litert": Peer("LiteRT", "ai-edge-litert"),
    "openvino": Peer("OpenVINO", "openvino"),
    "onnxruntime": Peer("ONNX Runtime", "onnxruntime"),
    "xla": Peer("XLA", "tensorflow-cpu"),
    "iree": Peer("IREE", "iree-base-runtime"),
}

ROUTES = (
    Route("litert", "default"),
    Route("openvino", "tflite"),
    Route("openvino", "saved_model", has_saved_model, ONNX_OF_SAVED_MODEL),
    Route("onnxruntime", "tflite", conversion=ONNX_OF_TFLITE),
    Route("onnxruntime", "saved_model", has_saved_model, ONNX_OF_SAVED_MODEL),
    Route("xla", "thunks", has_saved_model),
    Route("xla", "variables", has_saved_model),
    Route("xla", "frozen", has_saved_model),
    Route("iree", "plain", conversion=iree("plain.vmfb")),
    Route("iree", "data_tiled", conversion=iree("data_tiled.vmfb", "--iree-opt-data-tiling")),
)
