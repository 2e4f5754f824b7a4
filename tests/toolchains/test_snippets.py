"""The manual's C++ snippets, compiled and run on the CPU."""

import re
from pathlib import Path

# One needs SYCL, and examples/sycl_queue.cpp runs its calls. The other is only a declaration.
LEFT_OUT = {"docs/sycl.md", "docs/tiles.md"}
DEFINITION = re.compile(r"^#include[^\n]*\n|^(?:struct|void) .*?^};?\n", re.DOTALL | re.MULTILINE)


def test_the_snippets_run(root, build, tool, succeed, tmp_path):
    snippets = {
        (page, str(number)): text.replace('q{"cuda"}', 'q{"cpu"}')
        for page in ["README.md", *(f"docs/{path.name}" for path in root.glob("docs/*.md"))]
        if page not in LEFT_OUT
        for number, text in enumerate(
            re.findall(r"```c(?:pp)?\n(.*?)```", (root / page).read_text(), re.DOTALL)
        )
        if "block_mad(" not in text
    }
    definitions = "".join(part for text in snippets.values() for part in DEFINITION.findall(text))
    frame = Path(__file__).with_name("manual.cpp.in").read_text()
    program = re.sub(
        r"@(\S+\.md) (\d)", lambda place: DEFINITION.sub("", snippets.pop(place.groups())), frame
    )
    assert not snippets, "manual.cpp.in has no place for these"
    (tmp_path / "manual.cpp").write_text(program.replace("\n@definitions", "\n" + definitions))

    flags = ["-std=c++20", "-DTENON_NO_FORCED_INLINING", f"-I{root}/include"]
    for folder in ("src", "blas"):
        flags += [f"-L{build / folder}", f"-Wl,-rpath,{build / folder}"]
    succeed(tool("g++"), "manual.cpp", *flags, "-ltenon", "-ltenon_blas", cwd=tmp_path)
    lines = succeed(tmp_path / "a.out").splitlines()
    assert [line.split(": ")[1] for line in lines] == ["right"] * frame.count('expect("'), lines
