"""Compiling a user's source against the package's own headers and library, with a cache."""

import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tenon import _core
from tenon._devices import devices

_PACKAGE = Path(__file__).parent
_ENTRY = """
#include <tenon/loadable.hpp>
extern "C" __attribute__((visibility("default"))) void tenon_entry(
    const tenon::queue& q, tenon::detail::loaded_argument* arguments, int count) {{
  tenon::detail::call_loaded({function}, q, arguments, count);
}}
"""


class CompileError(RuntimeError):
    """Its message is all that the compiler printed."""


def get_include() -> str:
    """The folder that holds `tenon/tenon.hpp`."""
    return str(_PACKAGE / "include")


def find_nvcc() -> str | None:
    home = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    return shutil.which("nvcc", path=os.pathsep.join([str(home / "bin"), *os.get_exec_path()]))


def _compiler(gpus: Sequence[tuple[int, int]]) -> list[str]:
    """A source that is loaded again must share no symbol with its earlier self."""
    native = "-mcpu=native" if platform.machine() == "aarch64" else "-march=native"
    host = [native, "-fPIC", "-fvisibility=hidden", "-iquote", "beside"]
    common = ["-std=c++17", "-O3", "-I", "include"]
    nvcc = find_nvcc() if gpus else None
    if nvcc is None:
        return [*shlex.split(os.environ.get("CXX", "c++")), *common, *host]
    # Hopper's pipeline needs the `a`.
    names = sorted({f"{major}{minor}".replace("90", "90a") for major, minor in gpus})
    targets = [f"-gencode=arch=compute_{name},code=sm_{name}" for name in names]
    return [nvcc, *common, *targets, "-Xcompiler", ",".join(host)]


def _run(command: Sequence[str], folder: str) -> str:
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise CompileError(f"{command[0]} was not found. CXX names the C++ compiler.") from None
    if done.returncode != 0:
        raise CompileError(f"{shlex.join(command)} failed:\n{done.stderr}{done.stdout}")
    return done.stdout


def _files_in(rule: str) -> list[str]:
    """The prerequisites of a rule for make."""
    words = re.findall(r"(?:\\[ #]|\S)+", rule.partition(":")[2].replace("\\\n", " "))
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def compiled(
    text: bytes, name: str, beside: Path, function: str, gpus: Sequence[tuple[int, int]]
) -> Path:
    """A shared library with `tenon_entry`. Quoted includes are found from the folder `beside`."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = Path(os.environ.get("TENON_CACHE_DIR") or home / "tenon").absolute()
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    library = _PACKAGE / "lib" / f"libtenon.so.{_core.version.rpartition('.')[0]}"
    command = _compiler(gpus)
    source = "kernel.cu" if Path(command[0]).name == "nvcc" else "kernel.cpp"
    with tempfile.TemporaryDirectory() as folder:
        # nvcc hands its arguments and working directory to a shell, so keep users' paths out.
        if source == "kernel.cu" and re.search(r"[^\w/.+-]", os.path.realpath(folder)):
            raise CompileError(f"nvcc cannot work in {folder}. Set TMPDIR to a plain name.")
        links = {
            "beside": beside.absolute(),
            "include": _PACKAGE / "include",
            library.name: library,
        }
        for link, target in links.items():
            Path(folder, link).symlink_to(target)
        command.append(source)
        text += _ENTRY.format(function=function).encode()
        Path(folder, source).write_bytes(text)

        key = hashlib.sha256(
            repr([command, devices()[0], _run([command[0], "--version"], folder)]).encode()
        )
        for path in _files_in(_run([*command, "-MM"], folder)):
            key.update(hashlib.sha256(Path(folder, path).read_bytes()).digest())
        result = cache / f"{key.hexdigest()}.so"
        if not result.exists():
            # #line goes in after hashing, since nvcc would list its name as a dependency.
            quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(name))
            Path(folder, source).write_bytes(f'#line 1 "{quoted}"\n'.encode() + text)
            # The package has loaded the library by that name already.
            _run([*command, "-shared", "-o", "kernel.so", "-Xlinker", library.name], folder)
            # Only a rename within the cache is atomic.
            with tempfile.TemporaryDirectory(dir=cache) as staging:
                Path(shutil.copy(Path(folder, "kernel.so"), staging)).replace(result)
    return result
