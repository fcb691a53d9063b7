"""Measures the error of each function of hub.map: `./dev python test tests/sweep/accuracy.py [SAMPLES]`.

The exact values are those of NumPy in long double, and of SciPy in float64 for the functions that NumPy lacks.
"""

import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import special

PROGRAM = Path(__file__).resolve().parents[2] / "build" / "bin" / "tensmith"
ROUTES = [("float32", "reference"), ("float32", "jit"), ("float64", "reference"), ("float64", "jit")]


def gelu_tanh(x):
    return x / (1 + np.exp(-2 * np.sqrt(x.dtype.type(2) / np.pi) * (x + 0.044715 * x**3)))


def in_float64(function):
    def exact(*arguments):
        return function(*(argument.astype("float64") for argument in arguments))

    exact.is_narrow = True
    return exact


ALL = (-np.inf, np.inf)
# Each function's exact form, and the interval of each argument.
FUNCTIONS = {
    **{
        name: (getattr(np, name.lower()), ALL)
        for name in ["Sqrt", "Cbrt", "Exp", "Expm1", "Log", "Log1p", "Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh"]
    },
    **{name: (getattr(np, "arc" + name[1:]), ALL) for name in ["Asin", "Acos", "Atan", "Asinh", "Acosh", "Atanh"]},
    "Rsqrt": (lambda x: 1 / np.sqrt(x), ALL),
    "Atan2": (np.arctan2, ALL, ALL),
    "Pow": (np.power, ALL, ALL),
    "Rem": (np.fmod, ALL, ALL),
    "FloorMod": (np.mod, ALL, (1e-30, np.inf)),
    "Logistic": (lambda x: 1 / (1 + np.exp(-x)), ALL),
    "Softplus": (lambda x: np.logaddexp(x, 0), ALL),
    "Elu": (lambda x: np.where(x < 0, np.expm1(x), x), ALL),
    "Gelu": (in_float64(lambda x: x * special.ndtr(x)), (-3, np.inf)),
    "GeluTanh": (gelu_tanh, (-3, np.inf)),
    "Erf": (in_float64(special.erf), ALL),
    "Erfc": (in_float64(special.erfc), ALL),
    "ErfInv": (in_float64(special.erfinv), ALL),
    "Ndtri": (in_float64(special.ndtri), ALL),
    "Lgamma": (in_float64(special.gammaln), (0, np.inf)),
    "Digamma": (in_float64(special.digamma), (1e-30, np.inf)),
    "BesselI0e": (in_float64(special.i0e), ALL),
    "BesselI1e": (in_float64(special.i1e), ALL),
    "Igamma": (in_float64(special.gammainc), (1e-3, 1e3), (0, np.inf)),
    "Igammac": (in_float64(special.gammaincc), (1e-3, 1e3), (0, np.inf)),
    "Betainc": (in_float64(special.betainc), (1e-3, 1e3), (1e-3, 1e3), (0, 1)),
    "Polygamma": (in_float64(lambda n, x: special.polygamma(n.astype("int64"), x)), (1, 20), (1e-3, 1e6)),
    "Zeta": (in_float64(special.zeta), (1, 100), (1e-3, 1e6)),
}


def arguments(rng, dtype, interval, count):
    """Special values, magnitudes over the whole exponent range, and many moderate ones. None is denormal."""
    limits = np.finfo(dtype)
    edges = [0, 1, 0.5, 2, limits.max, limits.tiny, np.inf, np.nan]
    sizes = [
        np.repeat(edges, count // 64),
        np.exp2(rng.uniform(limits.minexp, limits.maxexp - 0.01, count)),
        np.exp2(rng.uniform(-10, 7, count)),
        rng.uniform(0, 4, count),
    ]
    values = np.concatenate(sizes).astype(dtype)
    values *= rng.choice([-1, 1], values.size).astype(dtype)
    return rng.choice(values if interval == ALL else values[(values >= interval[0]) & (values <= interval[1])], count)


def ulps(got, exact):
    """The largest error in units of the last place. A wrong infinity or NaN counts as infinite, a denormal as zero."""
    limits = np.finfo(got.dtype)
    nearest = exact.astype(got.dtype)
    same = (got == nearest) & np.isinf(got) | np.isnan(got) & np.isnan(exact)
    flushed = (np.abs(exact) < 2 * limits.tiny) & (np.abs(got) < 2 * limits.tiny)
    unit = np.maximum(np.exp2(np.frexp(nearest)[1] - 1.0 - limits.nmant), limits.smallest_subnormal)
    errors = np.where(same | flushed, 0, np.abs(got - exact) / unit)
    return float(np.nan_to_num(errors, nan=np.inf, posinf=np.inf).max())


def run(folder, dtype, engine, inputs):
    """One model applies every function to its own inputs."""
    tensor = f"tensor<{next(iter(inputs.values()))[0].size}x{dtype.replace('loat', '')}>"
    names = {name: [f"%{name}{position}" for position in range(len(given))] for name, given in inputs.items()}
    parameters = ", ".join(f"{operand}: {tensor}" for operands in names.values() for operand in operands)
    types = ", ".join([tensor] * len(names))
    lines = [f"func.func @main({parameters}) -> ({types}) {{"]
    for name, operands in names.items():
        lines += [
            f"%of{name} = hub.map {name} {', '.join(operands)} : ({', '.join([tensor] * len(operands))}) -> {tensor}"
        ]
    lines += [f"return {', '.join(f'%of{name}' for name in names)} : {types}", "}"]
    (folder / "model.mlir").write_text("\n".join(lines))
    command = [PROGRAM, "run", "model.mlir", "--no-cache", "--engine", engine, "--output-dir", "out"]
    for position, values in enumerate(values for given in inputs.values() for values in given):
        np.save(folder / f"in_{position}.npy", values)
        command.append(f"--input=arg{position}=in_{position}.npy")
    subprocess.run(command, cwd=folder, check=True)
    return {name: np.load(folder / "out" / f"out_{position}.npy") for position, name in enumerate(names)}


def measure(count, seed=0):
    """For each function, its error by each route; None where the exact values are no better than the type."""
    errors = {name: [] for name in FUNCTIONS}
    for dtype, engine in ROUTES:
        rng = np.random.default_rng(seed)
        known = {name: row for name, row in FUNCTIONS.items() if dtype == "float32" or not hasattr(row[0], "is_narrow")}
        inputs = {name: [arguments(rng, dtype, interval, count) for interval in row[1:]] for name, row in known.items()}
        if "Polygamma" in inputs:
            inputs["Polygamma"][0] = inputs["Polygamma"][0].round()
        with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
            results = run(Path(folder), dtype, engine, inputs)
            for name, row in FUNCTIONS.items():
                exact = row[0](*(values.astype("longdouble") for values in inputs[name])) if name in known else None
                errors[name].append(None if exact is None else ulps(results[name], exact))
    return errors


def table_row(name, errors):
    intervals = "; ".join("all" if span == ALL else "{:g} to {:g}".format(*span) for span in FUNCTIONS[name][1:])
    cells = ["" if error is None else f"{math.ceil(error * 10 - 1e-3) / 10:g}" for error in errors]
    return "| " + " | ".join([f"`{name}`", intervals, *cells]) + " |"


if __name__ == "__main__":
    for entry in measure(int(sys.argv[1]) if sys.argv[1:] else 1 << 20).items():
        print(table_row(*entry))
