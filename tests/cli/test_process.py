"""What only a real process shows: imports, signals, pipes and a cluster."""

import os
import signal
import subprocess
import sys

import pandas as pd
import pytest

COMMAND = [sys.executable, "-m", "constraintcube"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and named pipes")


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "fill", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--total-label" in done.stdout
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "pandas", "pyarrow", "scipy", "rich"}


@posix
def test_ctrl_c_stops_a_running_command_without_a_traceback(example):
    os.mkfifo("slow.csv")
    arguments = example.replace("cancellations", "slow").split()
    process = subprocess.Popen(
        [*COMMAND, "fill", *arguments, "-o", "out.csv"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with open("slow.csv", "w"):  # returns once the command is reading
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[1] == b""
    assert process.returncode == -signal.SIGINT
    assert not os.path.exists("out.csv")


@posix
def test_a_closed_pipe_is_no_error_message(example):
    command = [*COMMAND, "bounds", "-q", *example.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_a_dask_cluster_does_the_work_and_gives_the_same_answer(run, example):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        spread = run(f"fill {example} --scheduler {cluster.scheduler_address}")
        assert sum(worker.state.executed_count for worker in cluster.workers.values())
        before = sum(worker.state.executed_count for worker in cluster.workers.values())
        run(f"fill {example} --scheduler {cluster.scheduler_address} -o parts")
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) == before + 1
    assert pd.read_parquet("parts")["flights"].tolist() == pytest.approx(
        spread.table()["flights"].tolist()
    )
    assert spread.stdout == run(f"fill {example}").stdout


def test_a_preset_reads_a_real_download_in_one_command(run, data):
    files = " ".join(map(str, (data / "published" / "qcew-de-2016q").iterdir()))
    table = run(f"bounds {files} --preset qcew --measure month3_emplvl --where qtr=1").table()
    assert len(table) == 4364


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_a_message(example):
    with open("/dev/full", "wb") as full:
        command = [*COMMAND, "bounds", "-q", *example.split()]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr == "Error: Cannot write the output: No space left on device.\n"


@posix
def test_termination_while_writing_leaves_no_scratch_file(run, example, monkeypatch):
    before = os.listdir()
    stop = lambda *_: signal.raise_signal(signal.SIGTERM)  # noqa: E731
    monkeypatch.setattr("constraintcube.tables.writing.write_stream", stop)
    run(f"bounds {example} -o out.csv", code=143)
    assert os.listdir() == before
