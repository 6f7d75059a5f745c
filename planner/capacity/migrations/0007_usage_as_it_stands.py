"""Makes each pool's stored usage one import, which covers the span that the first release counted as measured.

The demo's jobs are an import of their own, so that they can still be removed. The layout of a batch and the numbering
of ids are written out here, so that later changes to the code cannot change what this stores.
"""

import hashlib
import re
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

import numpy as np
from django.db import migrations
from django.db.models import Max, Min

DAY_S, PAGE_ROWS = 86_400, 20_000
PLAIN, RUNNING = 0, 1
ARRAY_IDS_BELOW = -(2**62)
JOB = np.dtype(
    [
        *((name, "<i8") for name in ("job", "cluster", "account", "state", "submit_s", "start_s", "end_s")),
        *(("start_offset_s", "<i8"), ("end_offset_s", "<i8"), ("gpus", "<f8"), ("gpu_seconds", "<f8")),
        *(("team", "<i8"), ("row", "<i8")),
    ]
)
FROM_KEY = ("job", "cluster", "state", "submit_s", "gpus")


def _name_number(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest()) >> 3 if name else 0


def _id_number(job_id: str) -> int:
    if whole := re.fullmatch(r"([0-9]{1,18})(?:\.0)?", job_id):
        return int(whole[1]) + 1
    return (ARRAY_IDS_BELOW if re.fullmatch(r"[0-9]+[_+][0-9]+", job_id) else 0) - _name_number(job_id.lower())


def _from_key(record: Any) -> tuple[int, int, int, int, float]:
    """Slurm's is `cluster|id|submit`. A plain table's is `account|id|start|gpus#n` or `account||start|gpus|end#n`."""
    if re.search(r"#[0-9]+$", record.key):
        parts = record.key.removeprefix(f"{record.account}|").rpartition("#")[0].split("|")
        job_id, gpus = ("", parts[2]) if len(parts) == 4 and not parts[0] else ("|".join(parts[:-2]), parts[-1])
        return _id_number(job_id), 0, PLAIN, 0, float(gpus)
    cluster, _, rest = record.key.partition("|")
    job_id, _, submit = rest.rpartition("|")
    # With no Submit column the key held the start. Whether the job had ended was not stored.
    submit_s = 0 if int(submit) == record.start_s else int(submit)
    gpus_used = record.gpu_seconds / max(record.end_s - record.start_s, 1)
    return _id_number(job_id), _name_number(cluster), RUNNING, submit_s, gpus_used


def _pages(records: Any) -> Iterator[list[Any]]:
    rows = records.order_by("pk").values_list("pk", "key", "account", "start_s", "end_s", "gpu_seconds", named=True)
    last_id = 0
    while page := list(rows.filter(pk__gt=last_id)[:PAGE_ROWS]):
        yield page
        last_id = page[-1].pk


def _batch_fields(day: int, rows: list[tuple[Any, tuple[Any, ...]]]) -> dict[str, Any]:
    jobs = np.zeros(len(rows), JOB)
    for place, name in enumerate(FROM_KEY):
        jobs[name] = [from_key[place] for _, from_key in rows]
    for name in ("start_s", "end_s", "gpu_seconds"):
        jobs[name] = [getattr(record, name) for record, _ in rows]
    jobs["account"] = [_name_number(record.account) for record, _ in rows]
    return {
        "digest": hashlib.sha256(jobs.tobytes() + f"record {rows[0][0].pk}".encode()).hexdigest(),
        "day_s": day * DAY_S,
        "accounts": sorted({record.account for record, _ in rows}),
        "has_ambiguous_ids": bool(((jobs["job"] == 0) | (jobs["job"] < ARRAY_IDS_BELOW)).any()),
        "jobs": zlib.compress(np.frombuffer(jobs.tobytes(), np.uint8).reshape(-1, JOB.itemsize).T.tobytes(), 1),
    }


def _record_import(apps: Any, connection: Any, pool: Any, records: Any, name: str, span_s: list[int]) -> None:
    start, end = (datetime.fromtimestamp(time_s, UTC) for time_s in span_s)
    made = pool.imports.create(kind="usage", file_name=name, start=start, end=end)
    made.usage_windows.create(start_s=span_s[0], end_s=span_s[1])
    batches = apps.get_model("capacity", "UsageBatch").objects
    update = f"UPDATE {records.model._meta.db_table} SET {', '.join(f'{name} = %s' for name in FROM_KEY)} WHERE id = %s"
    count, gpu_seconds = 0, 0.0
    for page in _pages(records):
        rows = [(record, _from_key(record)) for record in page]
        with connection.cursor() as cursor:
            cursor.executemany(update, [(*from_key, record.pk) for record, from_key in rows])
        days = groupby(sorted(rows, key=lambda row: row[0].start_s), lambda row: row[0].start_s // DAY_S)
        made.usage_batches.add(*(batches.create(pool=pool, **_batch_fields(day, list(own))) for day, own in days))
        count, gpu_seconds = count + len(page), gpu_seconds + sum(record.gpu_seconds for record in page)
    gpu_hours = round(gpu_seconds / 3600, 6)
    made.summary = {
        **{"id": made.pk, "dry_run": False, "start": f"{start:%Y-%m-%dT%H:%M:%SZ}", "end": f"{end:%Y-%m-%dT%H:%M:%SZ}"},
        **{"gpu_hours": gpu_hours, "added_gpu_hours": gpu_hours, "jobs": count, "new_jobs": count},
        **{"changed_jobs": 0, "removed_jobs": 0, "changes": [], "gpu_hours_by_team": {}, "unread_columns": []},
        "warnings": ["This is all the usage that was imported before each import was recorded."],
    }
    made.save()


def _span_s(records: Any) -> list[int]:
    return list(records.aggregate(Min("start_s"), Max("end_s")).values())


def record_imports(apps: Any, schema_editor: Any) -> None:
    for pool in apps.get_model("capacity", "Pool").objects.all():
        records = apps.get_model("capacity", "UsageRecord").objects.filter(pool=pool)
        demo = records.filter(key__contains="|ridgeline-demo-")
        if demo.exists():
            _record_import(apps, schema_editor.connection, pool, demo, "demo", _span_s(demo))
        if (own := records.exclude(key__contains="|ridgeline-demo-")).exists():
            _record_import(apps, schema_editor.connection, pool, own, "", _span_s(records))


class Migration(migrations.Migration):
    dependencies = [("capacity", "0006_usage_imports")]

    operations = [migrations.RunPython(record_imports, migrations.RunPython.noop)]
