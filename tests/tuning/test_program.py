"""tenon_tune on a few real products. Nothing here depends on how long they take."""

import json
import subprocess

import pytest


@pytest.fixture(scope="module")
def measured(build, succeed, tmp_path_factory):
    path = tmp_path_factory.mktemp("tuning") / "samples.json"
    options = ["--threads", 2, "--products", 4, "--seconds", 600, "--save", path]
    return path, succeed(build / "tenon_tune", *options)


def test_saved_samples_give_the_same_fit(build, succeed, measured):
    path, report = measured
    assert "3 training" in report
    assert succeed(build / "tenon_tune", "--load", path) == report


def test_the_printed_table_compiles_in_place(root, tool, succeed, measured):
    header = (root / "src/tuning/cpu_cost.hpp").read_text()
    start = header.index("inline constexpr cpu_costs cpu_table")
    table = measured[1].partition("cpu_cost.hpp:\n")[2]
    pasted = header[:start] + table + header[header.index(";", start) + 1 :]
    flags = ["-std=c++20", "-fsyntax-only", f"-I{root}/include", "-x", "c++", "-"]
    succeed(tool("g++"), *flags, input=pasted + "auto used = tenon::detail::cpu_table.per_tile;")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda sample: sample["seconds"].pop(), "a time for each"),
        (lambda sample: sample["product"]["work"].update(row_step=0), "row_step is 0"),
        (lambda sample: sample.pop("plans"), "'plans' not found"),
    ],
)
def test_a_damaged_file_is_refused(build, measured, tmp_path, damage, message):
    record = json.loads(measured[0].read_text())
    damage(record["samples"][0])
    (tmp_path / "damaged.json").write_text(json.dumps(record))
    command = [build / "tenon_tune", "--load", tmp_path / "damaged.json"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert message in result.stderr
