import json
import os
import pty
import subprocess

import pytest


def test_info_lists_each_devices_combinations(tenon):
    devices = json.loads(tenon("info", "--json").stdout)["devices"]
    assert devices[0]["id"] == "cpu"
    text = tenon("info").stdout
    for device in devices:
        assert f"{device['id']}: {device['name']}" in text
        assert {entry["atype"] for entry in device["combinations"]} >= {"f64", "bf16", "u8", "e4m3"}


def test_the_environment_caps_instructions_and_threads(tenon):
    settings = {"TENON_ISA": "portable", "TENON_NUM_THREADS": "3", "TENON_VERBOSE": "1"}
    cpu = json.loads(tenon("info", "--json", env=settings).stdout)["devices"][0]
    assert (cpu["instruction_set"], cpu["compute_units"]) == ("portable", 3)
    assert {entry["support"] for entry in cpu["combinations"]} == {"emulated"}
    report = tenon("bench", "--device", "cpu", "--shape", "200x200x200", env=settings).stderr
    assert "cpu f32 200x200x200: portable packed panels" in report


def test_bench_prints_json_and_nothing_else(tenon):
    result = tenon("bench", "--json", "--device", "cpu", "--type", "f16", "--shape", "30x40x50")
    (row,) = json.loads(result.stdout)["results"]
    assert (row["type"], row["m"], row["n"], row["k"]) == ("f16", 30, 40, 50)
    assert row["gflops"] == pytest.approx(2 * 30 * 40 * 50 / row["seconds"] / 1e9)
    assert result.stderr == ""


@pytest.mark.parametrize("kind", ["f64", "f32", "tf32", "bf16", "f16", "i8", "u8", "e4m3", "e5m2"])
def test_each_type_runs_on_its_own_kernels(tenon, kind):
    call = ("bench", "--device", "cpu", "--type", kind, "--shape", "130x140x150")
    result = tenon(*call, env={"TENON_VERBOSE": "1"})
    assert f"cpu {kind} 130x140x150" in result.stderr
    assert "checked" in result.stdout


def test_bench_shows_progress_on_a_terminal(tenon):
    ours, theirs = pty.openpty()
    shapes = ("--shape", "8x8x8", "--shape", "9x9x9")
    streams = {"capture_output": False, "stdout": subprocess.DEVNULL, "stderr": theirs}
    tenon("bench", "--device", "cpu", *shapes, **streams)
    assert b"2/2 cpu 9x9x9" in os.read(ours, 4096)


@pytest.mark.parametrize("shape", ["8x8", "8x8x8x8", "0x8x8", "ax8x8", "999999999x999999999x1"])
def test_bench_refuses_a_bad_shape(tenon, shape):
    result = tenon("bench", "--shape", shape)
    assert result.returncode == 2
    assert shape in result.stderr


def test_no_command_prints_the_usage(tenon):
    assert tenon().returncode == 2
    assert "gemm" in tenon("--help").stdout
