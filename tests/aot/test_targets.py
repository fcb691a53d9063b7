"""Objects for other systems: run where there is an emulator, and linked everywhere."""

from pathlib import Path

import numpy as np
import pytest

from tests.aot import models
from tests.aot.conftest import Workshop

ROOT = Path(__file__).resolve().parents[2]
BOARD = ROOT / "examples/microcontroller"
pytestmark = pytest.mark.slow

# It prints the status's message and then the bytes of both results, for a batch of two.
MAIN = """
#include "net.h"
static _Alignas(8) char arena[NET_ARENA_SIZE];
static _Alignas(8) unsigned char results[2 * (NET_RESULT0_SIZE + NET_RESULT1_SIZE)];
static _Alignas(8) const unsigned char image[] = {%s};
static char text[2 * sizeof results + 200];
static const char* run(void) {
  static const tensmith_context context = {.arena = arena};
  const int status = Net_run(&context, 2, (const void*)image, (void*)results, (void*)(results + 2 * NET_RESULT0_SIZE));
  if (status != 0) return Net_message(status);
  for (unsigned at = 0; at < 2 * sizeof results; ++at)
    text[at] = "0123456789abcdef"[results[at / 2] >> (at %% 2 ? 0 : 4) & 15];
  return text;
}
"""
LINUX = f"""#include "{ROOT}/tests/codegen/guest/Linux.h"
void _start(void) {{
  for (const char* at = run(); *at != 0; ++at) transfer(kWrite, at, 1);
  systemCall(kExit, 0, 0, 0);
}}"""
HOSTED = "#include <stdio.h>\nint main(void) { return puts(run()) < 0; }"
WASM = '__attribute__((export_name("run"))) const char* exported(void) { return run(); }'
NODE = """const program = new WebAssembly.Module(require("fs").readFileSync("program"));
const { run, memory } = new WebAssembly.Instance(program).exports;
console.log(Buffer.from(memory.buffer, run()).toString().split("\\0")[0]);"""
MEMORY = """void* memcpy(void* to, const void* from, size_t n) {
  while (n--) ((volatile char*)to)[n] = ((const char*)from)[n];
  return to;
}
void* memset(void* to, int value, size_t n) { while (n--) ((volatile char*)to)[n] = (char)value; return to; }
"""


@pytest.fixture(scope="module")
def networks(tmp_path_factory):
    """For each precision the model's file, a batch of images, and the interpreter's results."""
    tensmith = Workshop(tmp_path_factory.mktemp("networks"))
    images = np.random.default_rng(0).standard_normal((8, 12, 12, 3), np.float32)
    np.savez(tensmith.folder / "images.npz", image=images)
    tensmith.write("f32.mlir", models.network())
    flags = ["--quantize=int8", "--calibration=images.npz", "--input-type=int8", "--output-type=int8"]
    tensmith("convert", "f32.mlir", "-o", "int8.mlir", *flags)
    inputs = {"f32": images[:2], "int8": (images[:2] * 30).astype(np.int8)}
    return {
        name: (
            tensmith.folder / f"{name}.mlir",
            image,
            tensmith.outputs(f"{name}.mlir", "--engine=reference", image=image),
        )
        for name, image in inputs.items()
    }


def prepare(tensmith, network, flags, ending):
    model, image, _ = network
    tensmith("compile", model, "-o", "net", *flags.split())
    return tensmith.write("main.c", MAIN % ",".join(map(str, image.tobytes())) + ending)


def assert_right(printed, network):
    want = np.concatenate([result.ravel() for result in network[2]])
    got = np.frombuffer(bytes.fromhex(printed), want.dtype)
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-5 if want.dtype == np.float32 else 0, strict=True)


def build_for_linux(tensmith, network, triple, flags):
    source = prepare(tensmith, network, f"--target={triple} {flags}", MEMORY + LINUX)
    tensmith.tool(
        "clang",
        f"--target={triple}",
        "-ffreestanding",
        "-nostdlib",
        "-static",
        "-fuse-ld=lld",
        source,
        "net.o",
        "-o",
        "program",
    )


@pytest.mark.parametrize("precision", ["f32", "int8"])
def test_aarch64_takes_the_best_code_that_the_processor_has(tensmith, networks, precision):
    build_for_linux(tensmith, networks[precision], "aarch64-linux-gnu", "--cpu=cortex-a53,neoverse-n1,neoverse-v1")
    for cpu in ("cortex-a53", "neoverse-n1", "max"):
        assert_right(tensmith.tool("qemu-aarch64", "-cpu", cpu, "program"), networks[precision])


def test_aarch64_reports_a_missing_feature(tensmith, networks):
    build_for_linux(tensmith, networks["int8"], "aarch64-linux-gnu", "--cpu=neoverse-n1")
    assert "this processor lacks dotprod" in tensmith.tool("qemu-aarch64", "-cpu", "cortex-a53", "program")


def test_x86_dispatches_or_reports(tensmith, networks):
    network = networks["int8"]
    tensmith.tool(
        "gcc", prepare(tensmith, network, "--cpu=x86-64,x86-64-v3,x86-64-v4", HOSTED), "net.o", "-o", "program"
    )
    assert_right(tensmith.tool("./program"), network)
    assert_right(tensmith.tool("qemu-x86_64", "-cpu", "qemu64", "program"), network)
    tensmith.tool("gcc", prepare(tensmith, network, "--cpu=x86-64-v3", HOSTED), "net.o", "-o", "program")
    assert "this processor lacks avx" in tensmith.tool("qemu-x86_64", "-cpu", "Nehalem", "program")


@pytest.mark.parametrize("precision", ["f32", "int8"])
def test_riscv(tensmith, networks, precision):
    build_for_linux(tensmith, networks[precision], "riscv64-linux-gnu", "")
    assert_right(tensmith.tool("qemu-riscv64", "program"), networks[precision])


@pytest.mark.parametrize(("precision", "flags"), [("f32", ""), ("int8", ""), ("int8", "--optimize=size")])
def test_wasm(tensmith, networks, precision, flags):
    source = prepare(tensmith, networks[precision], f"--target=wasm32 {flags}", WASM)
    tensmith.tool(
        "clang", "--target=wasm32", "-ffreestanding", "-nostdlib", "-Wl,--no-entry", source, "net.o", "-o", "program"
    )
    assert_right(tensmith.tool("node", "-e", NODE), networks[precision])
    assert "v128" in tensmith.tool("llvm-objdump", "-d", "net.o")


@pytest.mark.parametrize(
    ("precision", "cpu", "abi", "board", "goal"),
    [
        ("int8", "cortex-m0", "soft", "mps2-an385", "size"),
        ("f32", "cortex-m3", "soft", "mps2-an385", "size"),
        ("f32", "cortex-m4", "soft", "mps2-an386", "speed"),
        ("int8", "cortex-m4", "hard", "mps2-an386", "size"),
        ("f32", "cortex-m4", "hard", "mps2-an386", "speed"),
        ("int8", "cortex-m7", "hard", "mps2-an500", "speed"),
    ],
)
def test_cortex_m(tensmith, networks, precision, cpu, abi, board, goal):
    """GNU ld refuses an object of the wrong float ABI, and with the soft one the FPU stays off."""
    flags = f"--target=arm-none-eabi{'hf' if abi == 'hard' else ''} --cpu={cpu} --optimize={goal}"
    source = prepare(
        tensmith, networks[precision], flags, '#include "board.h"\nint main(void) { board_print(run()); return 0; }'
    )
    flags = [f"-mcpu={cpu}", f"-mfloat-abi={abi}", "-Wall", "-Werror", "-ffreestanding", "-nostdlib", f"-I{BOARD}"]
    tensmith.tool(
        "arm-none-eabi-gcc",
        *flags,
        "-T",
        BOARD / "board.ld",
        BOARD / "board.c",
        source,
        "net.o",
        "-lgcc",
        "-o",
        "program",
    )
    printed = tensmith.tool(
        "qemu-system-arm",
        "-M",
        board,
        "-nographic",
        "-monitor",
        "none",
        "-serial",
        "none",
        "-semihosting",
        "-kernel",
        "program",
    )
    assert_right(printed, networks[precision])
    assert not {line.split()[1] for line in tensmith.tool("llvm-nm", "--defined-only", "net.o").splitlines()} & set(
        "dDbB"
    )


@pytest.mark.parametrize("target", ["thumbv7em-none-eabihf", "riscv32-unknown-elf", "aarch64-linux-gnu"])
def test_state_needs_only_the_plain_mem_functions(tensmith, target):
    tensmith("compile", tensmith.write("m.mlir", models.COUNTER), "-o", "net", f"--target={target}")
    assert tensmith.symbols("net.o", "--undefined-only") == {"memcpy", "memset"}


@pytest.mark.parametrize(
    ("target", "triple", "link"),
    [
        (
            "darwin-arm64",
            "arm64-apple-macosx11",
            "ld64.lld -arch arm64 -platform_version macos 11.0 11.0 -dylib -o out",
        ),
        (
            "darwin-x86_64",
            "x86_64-apple-macosx11",
            "ld64.lld -arch x86_64 -platform_version macos 11.0 11.0 -dylib -o out",
        ),
        ("ios", "arm64-apple-ios13", "ld64.lld -arch arm64 -platform_version ios 13.0 13.0 -dylib -o out"),
        ("windows", "x86_64-pc-windows-msvc", "lld-link /dll /noentry /nodefaultlib /export:main /out:out"),
        ("windows-arm64", "aarch64-pc-windows-msvc", "lld-link /dll /noentry /nodefaultlib /export:main /out:out"),
        ("android", "aarch64-linux-android21", "ld.lld -shared --no-undefined -o out"),
        ("riscv32-unknown-elf", "riscv32-unknown-elf", "ld.lld -e main -o out"),
    ],
)
def test_objects_link_with_lld(tensmith, networks, target, triple, link):
    # The C library of Windows has _fltused.
    ending = MEMORY + "int _fltused; int main(void) { return *run(); }"
    source = prepare(tensmith, networks["int8"], f"--target={target}", ending)
    tensmith.tool(
        "clang",
        f"--target={triple}",
        "-ffreestanding",
        "-fno-stack-protector",
        "-fPIC" if "android" in triple else "-O1",
        "-c",
        source,
        "-o",
        "main.o",
    )
    assert tensmith.tool(*link.split(), "main.o", "net.o") == ""
    assert (tensmith.folder / "out").stat().st_size > (tensmith.folder / "main.o").stat().st_size
