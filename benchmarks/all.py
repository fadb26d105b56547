"""Measures every figure of the manual again, by running the commands that stand beside its tables.

    python -m benchmarks.all [--release CHECKOUT] [--deepxde PYTHON] [--only TEXT] [--skip TEXT] [--list]

Each command's output is kept in `runs/figures/`, and a command that has its output is not run again. One
that needs a checkout of release 0.2.0, or a Python with DeepXDE, is left out unless that is given.
"""

import argparse
import hashlib
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MEASURING = re.compile(r"^python (?:-m benchmarks\.(?!all\b)|main\.py study studies/).*", re.MULTILINE)


def commands() -> Iterator[tuple[Path, str]]:
    for page in sorted(ROOT.glob("docs/*.md")):
        yield from ((page, line) for line in MEASURING.findall(page.read_text(encoding="utf-8")))


def measure(page: Path, command: str, environment: dict[str, str]) -> bool:
    """Whether the command succeeded, now or earlier."""
    record = ROOT / "runs" / "figures" / f"{page.stem}-{hashlib.sha256(command.encode()).hexdigest()[:8]}.txt"
    if not record.exists():
        script = command.replace("python", '"$0"', 1)
        done = subprocess.run(
            ["bash", "-c", script, sys.executable], cwd=ROOT, env=environment, stdout=subprocess.PIPE
        )
        if done.returncode:
            return False
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_bytes(done.stdout)
    print(record.read_text(encoding="utf-8"), flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", metavar="CHECKOUT", default="")
    parser.add_argument("--deepxde", metavar="PYTHON", default="")
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="TEXT", help="in a page's name or a command"
    )
    parser.add_argument("--skip", nargs="+", default=[], metavar="TEXT")
    parser.add_argument("--list", action="store_true", help="print the commands, and run none")
    options = parser.parse_args()
    given, failed = {"RELEASE": options.release, "DEEPXDE": options.deepxde}, []
    for page, command in commands():
        title = f"{page.name}: {command}"
        if not any(text in title for text in options.only) or any(text in title for text in options.skip):
            continue
        lacking = [
            f"--{name.lower()}" for name, value in given.items() if f"${name}" in command and not value
        ]
        print(f"{title}   (left out: it needs {lacking[0]})" if lacking else title, flush=True)
        if not (lacking or options.list or measure(page, command, os.environ | given)):
            failed.append(title)
    sys.exit("\n".join(["These commands failed:", *failed]) if failed else 0)


if __name__ == "__main__":
    main()
