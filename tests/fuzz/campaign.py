"""Runs fuzz targets for some time each, and counts what they did. See docs/testing.md."""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build-fuzz"
WORK = BUILD / "campaign"
# The program has its own limits on time and on single allocations, and repeats mutations by itself. With this many
# edges, libFuzzer's statistics on them would take twice as long as the readers do.
FLAGS = ["-max_len=70000", "-timeout=0", "-rss_limit_mb=4096", "-mutate_depth=1", "-entropic=0", "-use_counters=0"]
FLAGS += ["-reload=0", "-print_funcs=0", "-report_slow_units=1000"]


@dataclass
class Tally:
    target: str
    seconds: float = 0
    processor_seconds: float = 0
    executions: int = 0
    edges: int = 0
    findings: dict = field(default_factory=dict)

    def __str__(self):
        return (
            f"{self.target:<11}{self.seconds / 60:6.1f} min, {self.processor_seconds / 60:5.1f} of the processor, "
            f"{self.executions:>9} inputs, {self.edges:>6} edges, {len(self.findings)} findings"
        ) + "".join(f"\n  {path}: {cause}" for path, cause in self.findings.items())


def processor_seconds(process):
    """With those of the children that it has waited for."""
    ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def wait_for(process, seconds):
    """Asks it to stop once it has had the processor for that long, so that a busy machine shortens nothing."""
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        if processor_seconds(process) >= seconds:
            os.kill(process.pid, signal.SIGUSR1)
        time.sleep(1)
    return ended[1:]


def run_once(tally, seconds):
    """Until the time is up or a finding ends the process. False if it died within its corpus."""
    corpus, log = WORK / "corpus" / tally.target, WORK / f"{tally.target}.log"
    corpus.mkdir(parents=True, exist_ok=True)
    command = [BUILD / "bin/tensmith-fuzz", corpus, WORK / "seeds" / tally.target, *FLAGS]
    command += [f"-artifact_prefix={WORK}/findings/{tally.target}-"]
    settings = {"TENSMITH_FUZZ_TARGET": tally.target, "TENSMITH_FUZZ_FINDINGS": str(WORK / "findings")}
    with log.open("a+", errors="replace") as file:
        start, began = file.tell(), time.monotonic()
        process = subprocess.Popen(command, env=os.environ | settings, stderr=file)
        status, usage = wait_for(process, seconds)
        file.seek(start)
        text = file.read()
    tally.seconds += time.monotonic() - began
    tally.processor_seconds += usage.ru_utime + usage.ru_stime
    tally.findings |= dict(re.findall(r"^FINDING (\S+): (.*)", text, re.M))
    tally.findings |= dict.fromkeys(re.findall(r"Test unit written to (\S+)", text), "libFuzzer stopped")
    if progress := re.findall(r"^#(\d+)\s+\w+ +cov: (\d+)", text, re.M):
        tally.executions += int(progress[-1][0])
        tally.edges = int(progress[-1][1])
    return status == 0 or "INITED" in text


def fuzz(target, seconds):
    tally = Tally(target)
    while (left := seconds - tally.processor_seconds) > 0:
        if not run_once(tally, left):
            tally.findings[f"{WORK}/{target}.log"] = "it stopped before it had read its corpus"
            break
    print(tally, flush=True)
    return tally


def main():
    if not (WORK / "seeds").is_dir():
        subprocess.run([sys.executable, "-m", "tests.fuzz.seeds", WORK / "new-seeds"], check=True)
        (WORK / "new-seeds").rename(WORK / "seeds")
    known = sorted(path.name for path in (WORK / "seeds").iterdir())
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("target", nargs="?", default="all", help=f"all, or some of {','.join(known)}")
    parser.add_argument("seconds", nargs="?", type=int, default=900, help="of the processor, for each target")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many targets run at once")
    arguments = parser.parse_args()
    targets = known if arguments.target == "all" else arguments.target.split(",")
    if unknown := set(targets) - set(known):
        parser.error(f"there is no target '{unknown.pop()}'; there are {', '.join(known)}")
    (WORK / "findings").mkdir(exist_ok=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        tallies = list(pool.map(lambda target: fuzz(target, arguments.seconds), targets))
    return 1 if any(tally.findings for tally in tallies) else 0


if __name__ == "__main__":
    sys.exit(main())
