"""Makes the README's picture: the page of `bench --html` for one of the benchmark's networks, in headless Chromium."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

from bench.catalog import NETWORKS
from bench.store import network_case

ROOT = Path(__file__).resolve().parent.parent
NETWORK = "mobilenet_v3_small"
COLOURS = 96


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model = shutil.copy(network_case(NETWORKS[NETWORK], "f32").model, folder / f"{NETWORK}.tflite")
        page, shot = folder / "page.html", folder / "page.png"
        report = subprocess.check_output([ROOT / "build/bin/tensmith", "bench", model, "--json", "--html", page])
        # A kernel that does several layers shows the most.
        kernels = json.loads(report)["kernels"]
        chosen = next(index for index, kernel in enumerate(kernels) if index > 10 and len(kernel["layers"]) > 1)
        browser = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking", "--hide-scrollbars"]
        settings = [f"--user-data-dir={folder}", "--window-size=1400,820", f"--screenshot={shot}"]
        subprocess.run([*browser, *settings, f"{page.as_uri()}#kernel-{chosen}"], check=True, capture_output=True)
        picture = Image.open(shot).convert("RGB").quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=1)
        picture.save(ROOT / "docs/explorer.png", optimize=True)


if __name__ == "__main__":
    main()
