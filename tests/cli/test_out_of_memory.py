"""Exhausted memory ends a command or a worker's job with one line."""

import errno
import os
from concurrent.futures.process import BrokenProcessPool

import numpy as np
import pytest

from oilkernel.cli import check, main
from oilkernel.core.errors import InputError
from oilkernel.runs.manifest import JobRecord
from oilkernel.verification import runner
from oilkernel.workflow.worker import Task, run_task


def allocate_exabyte(*_):
    return np.empty(2**60, np.uint8)


def raise_translated_error(_):
    try:
        allocate_exabyte()
    except MemoryError:
        raise InputError("the file is corrupt") from None


def create_failing_command(error):
    def raise_error(_):
        raise error

    return raise_error


@pytest.mark.parametrize(
    "command",
    [
        allocate_exabyte,
        raise_translated_error,
        create_failing_command(OSError(errno.ENOMEM, os.strerror(errno.ENOMEM))),
        create_failing_command(ImportError("libarrow.so: failed to map segment from shared object")),
        create_failing_command(RuntimeError("can't start new thread")),
        create_failing_command(BrokenProcessPool()),
    ],
)
def test_command_prints_one_line(command, monkeypatch, capsys):
    monkeypatch.setattr(check, "run_command", command)
    assert main.main(["check", "--quotes", "quotes.csv"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "of memory" in line


def test_worker_returns_one_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs").mkdir()
    task = Task("fits", allocate_exabyte, {}, {}, [], ["fits.npy"], JobRecord(stage="", inputs={}, outputs={}))
    (line,) = run_task(task, tmp_path).splitlines()
    assert line.startswith("rule fits: out of memory")


def test_verify_does_not_report_a_failed_check(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(runner, "read_manifest", lambda _: None)
    monkeypatch.setattr(runner, "CHECKS", {"outputs": allocate_exabyte})
    assert main.main(["verify", str(tmp_path)]) == 1
    output = capsys.readouterr()
    assert not output.out
    assert output.err.startswith("oilkernel: out of memory")
