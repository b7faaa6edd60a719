"""A worker's cache of inputs, and the deletion of outputs that a job no longer writes."""

import pandas as pd

from oilkernel.runs.files import hash_existing_paths
from oilkernel.runs.manifest import JobRecord
from oilkernel.runs.storage import load_result, save_result
from oilkernel.workflow.invalidation import delete_dropped_outputs, delete_orphaned_job_records
from oilkernel.workflow.worker import Task, run_task


def test_cached_input_reflects_neither_an_earlier_job_nor_earlier_contents(tmp_path, monkeypatch):
    def double_in_place(frame):
        frame.loc[:, "value"] *= 2
        return frame

    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs").mkdir()
    record = JobRecord(stage="", inputs={}, outputs={})
    task = Task("double", double_in_place, {}, {"frame": "in.parquet"}, ["in.parquet"], ["out.parquet"], record)
    for value in (1.0, 1.0, 3.0):
        save_result(pd.DataFrame({"value": [value]}), tmp_path / "in.parquet")
        assert run_task(task, tmp_path) is None
        assert load_result(tmp_path / "out.parquet")["value"].item() == 2 * value


def test_only_unmodified_outputs_of_builtin_jobs_are_deleted_when_dropped(tmp_path):
    def create_record(call, *names):
        return JobRecord(stage="", call=call, inputs={}, outputs=hash_existing_paths(tmp_path, names))

    for name in ("kept", "dropped", "modified", "user"):
        (tmp_path / name).write_text(name)
    earlier = {"builtin": create_record("a:b", "kept", "dropped", "modified"), "own": create_record(None, "user")}
    (tmp_path / "modified").write_text("edited")
    delete_dropped_outputs(earlier, {"builtin": create_record("a:b", "kept")}, tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"kept", "modified", "user"}


def test_stale_shard_is_deleted_only_if_a_builtin_job_wrote_it(tmp_path):
    (tmp_path / "data/shards").mkdir(parents=True)
    records = {}
    for name, call in {"builtin": "a:b", "own": None}.items():
        (tmp_path / "data/shards" / name).touch()
        records[name] = JobRecord(stage="", call=call, inputs={}, outputs={f"data/shards/{name}": ""})
    assert delete_orphaned_job_records(records, records.keys(), tmp_path).keys() == {"own"}
    assert [path.name for path in (tmp_path / "data/shards").iterdir()] == ["own"]
