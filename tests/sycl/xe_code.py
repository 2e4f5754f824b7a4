"""What Intel's GPU compiler makes of a SYCL program's kernels."""

import os
import re
import struct
import subprocess
from collections import deque
from dataclasses import dataclass
from pathlib import Path

BATTLEMAGE, PANTHER_LAKE, PONTE_VECCHIO = "bmg-g21", "ptl-h", "pvc"
ALCHEMIST, TIGER_LAKE = "acm-g10", "tgllp"
XMX16 = [BATTLEMAGE, PANTHER_LAKE, PONTE_VECCHIO]


class Assembly:
    def __init__(self, text):
        self.spill_bytes = sum(map(int, re.findall(r"^//\.spill size (\d+)", text, re.MULTILINE)))
        self.lines, self.labels = [], {}
        for line in filter(None, (line.split("//")[0].strip() for line in text.splitlines())):
            if line.endswith(":"):
                self.labels[line[:-1]] = len(self.lines)
            else:
                self.lines.append(line)

    def count(self, pattern, among=None):
        return sum(bool(re.search(pattern, line)) for line in among or self.lines)

    def aligned_path(self):
        """From the start, by the first dpas, to the end, with no call of a slow path."""
        first = self._first_dpas()
        before = self._shortest(0, lambda at: at == first)
        return [self.lines[0], *before, *self._shortest(first, lambda at: "EOT" in self.lines[at])]

    def main_loop(self):
        first = self._first_dpas()
        return self._shortest(first, lambda at: at == first)

    def instructions_for_each_dpas(self):
        return len(self.main_loop()) / self.count("dpas", self.main_loop())

    def _first_dpas(self):
        return next(at for at, line in enumerate(self.lines) if "dpas" in line)

    def _after(self, at):
        predicate, operation, rest = re.match(r"(\(.*?\))?\s*(\S+)(.*)", self.lines[at]).groups()
        if operation in ("call", "ret") or "EOT" in rest:
            return []
        if operation not in ("jmpi", "goto", "while"):
            return [at + 1]
        target = [self.labels[word] for word in rest.split() if word in self.labels][-1]
        return [target, at + 1] if "f" in (predicate or "") else [target]

    def _shortest(self, start, is_goal):
        paths, seen = deque([at] for at in self._after(start)), set()
        while not is_goal((path := paths.popleft())[-1]):
            if path[-1] not in seen:
                seen.add(path[-1])
                paths += ([*path, at] for at in self._after(path[-1]))
        return [self.lines[at] for at in path]


@dataclass
class Kernel:
    """One kernel's SPIR-V image."""

    path: Path

    def has(self, text):
        return text.encode() in self.path.read_bytes()

    def is_library(self):
        """DPC++ adds images of its own that have no OpEntryPoint."""
        header_words, op_entry_point = 5, 15
        words, at = memoryview(self.path.read_bytes()).cast("I"), header_words
        while at < len(words) and words[at] & 0xFFFF != op_entry_point:
            at += words[at] >> 16
        return at >= len(words)

    def uses_double(self):
        """Whether it has the instruction OpCapability Float64."""
        return struct.pack("<HHI", 17, 2, 10) in self.path.read_bytes()[:400]

    def compiled_for(self, device):
        dump = self.path.with_suffix(f"{self.path.suffix}.{device}")
        dump.mkdir(exist_ok=True)
        command = [os.environ["TENON_OCLOC"], "compile", "-spirv_input", "-file", self.path]
        command += ["-device", device, "-out_dir", dump]
        # The SYCL runtime passes this for a kernel that asks for it.
        if self.has("xmx_entry"):
            command += ["-options", "-ze-opt-large-register-file"]
        dumping = {"IGC_ShaderDumpEnable": "1", "IGC_DumpToCustomDir": str(dump)}
        result = subprocess.run(command, env=dumping, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, f"{self.path} for {device}: {result.stdout[-1500:]}"
        largest = max(dump.glob("*.asm"), key=lambda path: path.stat().st_size)
        return Assembly(largest.read_text())
