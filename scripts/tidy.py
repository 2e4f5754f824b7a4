"""Runs clang-tidy on a build's C++ files and the headers that they include, or on some files.

Usage: tidy.py CLANG_TIDY BUILD [FILE...]
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Entry = dict[str, str]
# A file that is compiled for several targets is checked for the one that sees most of its code.
PREFERRED_TARGETS = ("tenon_amx", "tiles_model_sm_90", "block_tuned")


def chosen_commands(build: Path) -> list[Entry]:
    by_file: dict[str, Entry] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        preferred = any(f"/{name}" in entry["command"] for name in PREFERRED_TARGETS)
        is_ours = entry["file"].endswith(".cpp") and "site-packages" not in entry["file"]
        if is_ours and (preferred or entry["file"] not in by_file):
            by_file[entry["file"]] = entry
    return list(by_file.values())


def merged(commands: list[Entry], folder: Path) -> list[Entry]:
    """One file for those that a target compiles alike, since most of the time goes into headers."""
    groups: dict[str, list[Entry]] = {}
    for entry in commands:
        # A `using enum` would hide the types of the same names from the files that follow.
        is_apart = "\nusing enum" in Path(entry["file"]).read_text()
        flags_and_target = entry["command"].partition(".dir/")[0]
        groups.setdefault(entry["file"] if is_apart else flags_and_target, []).append(entry)
    result = []
    for number, group in enumerate(sorted(groups.values(), key=len, reverse=True)):
        first, whole = group[0], folder / f"group_{number}.cpp"
        whole.write_text("".join(f'#include "{entry["file"]}"  // NOLINT\n' for entry in group))
        command = f"{first['command'].rpartition(' -c ')[0]} -c {shlex.quote(str(whole))}"
        result.append(first | {"file": str(whole), "command": command} if group[1:] else first)
    return result


def main() -> int:
    clang_tidy, build, *files = sys.argv[1:]
    commands = chosen_commands(Path(build))
    # Inside the checkout, so that its .clang-tidy applies.
    with tempfile.TemporaryDirectory(dir=Path(build).resolve()) as folder:
        if files:
            # A header borrows the flags of a file near it. Other sources need another compiler.
            known = {entry["file"] for entry in commands}
            files = [
                name for name in files if name.endswith(".hpp") or os.path.abspath(name) in known
            ]
        else:
            commands = merged(commands, Path(folder))
            files = [entry["file"] for entry in commands]
        Path(folder, "compile_commands.json").write_text(json.dumps(commands))

        def check(file: str) -> bool:
            call = [clang_tidy, "--quiet", "-p", folder, file]
            result = subprocess.run(call, capture_output=True, text=True, check=False)
            if result.returncode != 0:
                print(result.stdout + result.stderr, flush=True)
            return result.returncode == 0

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results = list(pool.map(check, files))
    print(f"clang-tidy: {sum(results)} of {len(results)} units are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
