"""What ptxas reports of Hopper's kernels. A spill or a serialised wgmma costs speed silently."""

import re

import pytest

REPORT = re.compile(
    r"Compiling entry function '(\w*hopper_entry\w*)'.*?(\d+) bytes spill stores.*?Used (\d+) reg",
    re.DOTALL,
)


@pytest.fixture
def spills_of(root, tool, succeed, tmp_path):
    def run(source, *flags):
        """The bytes that each kernel spills, by its tile's columns."""
        nvcc = tool("nvcc")
        if "release 13" not in succeed(nvcc, "--version"):
            pytest.skip("the limits are those of nvcc 13")
        command = [nvcc, "-std=c++17", f"-I{root / 'include'}", f"-I{root / 'src'}", "-x", "cu"]
        command += ["-gencode=arch=compute_90a,code=sm_90a", "-cubin", "-Xptxas=-v", *flags]
        output = succeed(*command, root / source, "-o", tmp_path / "kernels.cubin")
        assert not re.search("serialized|setmaxnreg", output), output
        found = REPORT.findall(output)
        # The launch bounds' limit, from which the warpgroups trade registers.
        assert all(int(registers) <= 168 for _, _, registers in found)
        tiles = [re.search(r"ELi128ELi(\d+)ELb.ELb(.)", name) for name, _, _ in found]
        keys = ["ping-pong" if tile[2] == "1" else int(tile[1]) for tile in tiles]
        return {key: int(size) for key, (_, size, _) in zip(keys, found, strict=True)}

    return run


def test_attention_spills_nothing(spills_of):
    assert spills_of("examples/attention.cpp") == {64: 0}


def test_the_gemm_spills_little(spills_of):
    # Most of it is the producer's, for gathered rows.
    spills = spills_of("src/targets/cuda_hopper.cu", "-DTENON_ELEMENT=bfloat16")
    assert spills.keys() == {64, 128, 256, "ping-pong"}
    assert spills[64] == 0 and spills["ping-pong"] <= 32, spills
    assert spills[128] <= 96 and spills[256] <= 400, spills
