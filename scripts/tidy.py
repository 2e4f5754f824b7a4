"""Runs clang-tidy once on each C++ file of a build, and so on the headers that they include."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# A file that is compiled for several targets is checked for the one that sees most of its code.
PREFERRED_TARGETS = ("tenon_amx", "tiles_model_sm_90", "block_tuned")


def chosen_commands(build: Path) -> list[dict[str, str]]:
    by_file: dict[str, dict[str, str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        preferred = any(f"/{name}" in entry["command"] for name in PREFERRED_TARGETS)
        is_ours = entry["file"].endswith(".cpp") and "site-packages" not in entry["file"]
        if is_ours and (preferred or entry["file"] not in by_file):
            by_file[entry["file"]] = entry
    return list(by_file.values())


def main() -> int:
    clang_tidy, build = sys.argv[1:]
    commands = chosen_commands(Path(build))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "compile_commands.json").write_text(json.dumps(commands))

        def check(entry: dict[str, str]) -> bool:
            call = [clang_tidy, "--quiet", "-p", folder, entry["file"]]
            result = subprocess.run(call, capture_output=True, text=True, check=False)
            if result.returncode != 0:
                print(result.stdout + result.stderr, flush=True)
            return result.returncode == 0

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results = list(pool.map(check, commands))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
