"""Runs clang-tidy on those of the given files that may have changed since they last passed.

Usage: python3 .ci/tidy.py BUILD_DIRECTORY JOBS FILE..., after building there.

The build renews a file's object whenever the file, a header that it includes or its flags change, so the
object's time stands for all of these. A file that the build does not compile is checked every time.
"""

import json
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-14"
RULES = [Path(".clang-tidy"), Path(__file__), Path(shutil.which(TIDY) or TIDY)]


def objects_by_source(build: Path) -> dict[Path, list[Path]]:
    objects: dict[Path, list[Path]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        output = Path(entry["directory"], words[words.index("-o") + 1])
        objects.setdefault(Path(entry["file"]).resolve(), []).append(output)
    return objects


def passes(build: Path, source: Path, objects: list[Path]) -> bool:
    stamp = build / "tidied" / f"{source}.stamp"
    built = bool(objects) and all(path.exists() for path in objects)
    state = str([path.stat().st_mtime_ns for path in [source, *RULES, *objects] if path.exists()])
    if built and stamp.exists() and stamp.read_text() == state:
        return True
    flags = ["--extra-arg=-Wno-unknown-warning-option", f"--extra-arg=-I{build}/include"]
    if subprocess.run([TIDY, "--quiet", f"-p={build}", *flags, source], check=False).returncode != 0:
        return False
    stamp.parent.mkdir(parents=True, exist_ok=True)
    stamp.write_text(state)
    return True


def main() -> int:
    build, jobs, sources = Path(sys.argv[1]).resolve(), int(sys.argv[2]), map(Path, sys.argv[3:])
    objects = objects_by_source(build)
    with ThreadPoolExecutor(jobs) as pool:
        results = list(pool.map(lambda path: passes(build, path, objects.get(path.resolve(), [])), sources))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
