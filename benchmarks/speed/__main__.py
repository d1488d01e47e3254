"""watchkeep beside Chroma, LangGraph's SqliteStore and mem0, on the same texts and vectors.

    python -m benchmarks.speed FOLDER

FOLDER is that of benchmarks/recall.py: notes are spliced from its texts, and its questions are the queries. Every
system runs in processes of its own and is handed its vectors, so the model is in no figure. They take short turns, so
that a machine whose speed drifts treats them alike. The cache keeps the vectors and the peers' environment. The stores
are made there too: put it on a real disk.
"""

import argparse
import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE

from . import corpus
from .report import print_report

SYSTEMS = ["watchkeep", "chroma", "chroma_single", "langgraph", "mem0"]
_REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_NO_TELEMETRY = {"MEM0_TELEMETRY": "false", "ANONYMIZED_TELEMETRY": "false", "LANGSMITH_TRACING": "false"}
_COLD_STARTS = 7


def peers_python(folder):
    ready = folder / hashlib.sha256(_REQUIREMENTS.read_bytes()).hexdigest()
    if not ready.exists():
        venv.create(folder, symlinks=True, with_pip=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "-qr", _REQUIREMENTS], check=True)
        ready.touch()
    return folder / "bin/python"


class Contest:
    def __init__(self, names, peers, folder, limits):
        self._pythons = {name: sys.executable if name == "watchkeep" else peers for name in names}
        self._folder, self._limits = folder, limits
        self._environment = os.environ | _NO_TELEMETRY | {"MEM0_DIR": str(folder / "mem0-settings")}
        # Left to itself, the first start would pay for compiling, and so would every other.
        self._environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def run(self):
        results = self._stage("load")
        starts = [{name: self._first_answer(name) for name in results} for _ in range(_COLD_STARTS)]
        for name, figures in results.items():
            figures["size"] = sum(path.stat().st_size for path in (self._folder / name).rglob("*") if path.is_file())
            figures["first"] = statistics.median(start[name] for start in starts)
        return {name: results[name] | figures for name, figures in self._stage("use").items()}

    def _start(self, name, module, *arguments):
        command = [self._pythons[name], "-m", f"{__package__}.{module}", name, self._folder, *arguments]
        return subprocess.Popen(command, env=self._environment, stdin=PIPE, stdout=PIPE, text=True, bufsize=1)

    def _stage(self, stage):
        """Each process prints how far it is and waits. The one that is furthest behind goes next."""
        print(f"{stage}…", file=sys.stderr)
        with ExitStack() as stack:
            running, said = {}, {}
            for name in self._pythons:
                running[name] = stack.enter_context(self._start(name, "measure", stage, str(self._limits[name])))
                said[name] = _hear(name, running[name])
            while waiting := {name: progress for name, progress in said.items() if isinstance(progress, list)}:
                name = min(waiting, key=waiting.get)
                print(file=running[name].stdin)
                said[name] = _hear(name, running[name])
        return said

    def _first_answer(self, name):
        started = time.perf_counter()
        with self._start(name, "first_answer") as process:
            _hear(name, process)
            return time.perf_counter() - started


def _hear(name, process):
    if not (line := process.stdout.readline()):
        raise SystemExit(f"{name} stopped without an answer")
    return json.loads(line)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="FOLDER")
    parser.add_argument("--notes", type=int, default=100_000)
    parser.add_argument("--samples", type=int, default=200, help="calls timed for each figure")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--limit", type=float, default=300, help="seconds that a system may take to load")
    parser.add_argument("--mem0-limit", type=float, default=20, help="the same for mem0, which would take hours")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/watchkeep-benchmarks")
    parser.add_argument("--prepare", action="store_true", help="only fill the cache; the machine may be busy")
    options = parser.parse_args()
    if options.notes < 20 * corpus.DOMAINS or options.samples < corpus.DOMAINS:
        parser.error(f"it takes at least {20 * corpus.DOMAINS} notes and {corpus.DOMAINS} samples")
    return options


def main():
    options = parse_options()
    cache, sizes = options.cache.resolve(), {"notes": options.notes, "samples": options.samples}
    peers = peers_python(cache / "peers")
    with tempfile.TemporaryDirectory(dir=cache) as temporary:
        folder = Path(temporary)
        queries = corpus.prepare(options.data, cache / "vectors", folder, **sizes)
        if options.prepare:
            return
        print(
            f"{options.notes:,} notes in {corpus.DOMAINS} domains, {options.samples} samples, {os.cpu_count()} cores."
        )
        print(f"The model, which is in no figure below, takes {corpus.time_model(queries[:100]) * 1e3:.1f} ms a query.")
        limits = dict.fromkeys(SYSTEMS, options.limit) | {"mem0": options.mem0_limit}
        results = Contest(options.systems, peers, folder, limits).run()
    print_report(results, options.notes)


if __name__ == "__main__":
    main()
