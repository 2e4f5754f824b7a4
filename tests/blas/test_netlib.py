"""The GEMM parts of netlib's level-3 testers, with the library preloaded."""

import re

import pytest

# The testers take at most nine sizes, of at most 65.
LARGE_SIZES = [1, 16, 33, 65]
TYPES = {"s": "f32", "d": "f64"}


def gemm_only(settings, sizes):
    """Rewrites a tester's input. Returns it, and the largest size in it."""
    settings = re.sub(r"(?m)^(\w+ +)T(?= PUT F)", r"\1F", settings)
    settings = re.sub(r"(?mi)^(\w+gemm +)F(?= PUT F)", r"\1T", settings)
    if sizes:
        lines = f"{len(sizes)} NUMBER OF VALUES OF N\n{' '.join(map(str, sizes))} VALUES OF N"
        settings = re.sub(r".*NUMBER OF VALUES OF N\n.*", lines, settings)
    listed = re.search(r"(?m)^([\d ]+)VALUES OF N", settings)[1]
    return settings, max(map(int, listed.split()))


@pytest.fixture(params=[None, LARGE_SIZES], ids=["installed_sizes", "large_sizes"])
def run_tester(request, netlib, preloaded, succeed, tmp_path):
    """Returns a tester's report, having checked that Tenon computed its products."""

    def run(program, input_file, type_name):
        settings, largest = gemm_only(netlib(input_file).read_text(), request.param)
        output = succeed(netlib(program), input=settings, env=preloaded, cwd=tmp_path)
        assert f"tenon: cpu {type_name} {largest}x{largest}x{largest}:" in output
        report = re.sub(r"tenon: .*\n", "", output)
        report += "".join(path.read_text() for path in tmp_path.glob("*.out"))
        # A tester exits with 0 whatever it finds, and marks each complaint with stars.
        assert "***" not in report, report
        return " ".join(report.split())

    return run


@pytest.mark.parametrize("letter", TYPES)
def test_fortran(run_tester, letter):
    report = run_tester(f"xblat3{letter}", f"{letter}blat3.in", TYPES[letter])
    for part in ("TESTS OF ERROR-EXITS", "COMPUTATIONAL TESTS"):
        assert f"{letter.upper()}GEMM PASSED THE {part}" in report


@pytest.mark.parametrize("letter", TYPES)
def test_c(run_tester, letter):
    report = run_tester(f"x{letter}cblat3", f"{letter}in3", TYPES[letter])
    for part in ("TESTS OF ERROR-EXITS", "COLUMN-MAJOR COMPUTATIONAL", "ROW-MAJOR COMPUTATIONAL"):
        assert f"cblas_{letter}gemm PASSED THE {part}" in report
