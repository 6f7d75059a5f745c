"""Reading Slurm exports of 100,000 and 1,000,000 rows, against pandas' own parser, which checks none of it."""

from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from timing import cpu_s, peak_mb

from planner.files.tables import read_table

TIMES = ["Start", "End"]
TEXTS = ["JobID", "Account", "Partition", "AllocTRES"]


def write_export(path: Path, rows: int) -> None:
    first = datetime(2026, 1, 1, tzinfo=UTC)
    with path.open("w") as file:
        file.write("JobID|Account|User|Partition|State|Start|End|AllocTRES\n")
        for job in range(rows):
            start, end = (f"{first + timedelta(seconds=7 * job + later):%Y-%m-%dT%H:%M:%S}" for later in (0, 3600))
            file.write(f"{job}|pretrain|u1|h100|COMPLETED|{start}|{end}|cpu=96,gres/gpu=8,mem=1500G,node=1\n")


def read(path: Path) -> None:
    columns = {name: [] for name in TIMES + TEXTS}
    with path.open("rb") as file:
        for rows in read_table(file, columns, required=TIMES, field="", most_bytes=10**9, most_rows=10**7):
            for name in TEXTS:
                rows.text(name)
            for name in TIMES:
                rows.times(name, UTC)


def main() -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "sacct.txt"
        for rows in (100_000, 1_000_000):
            write_export(path, rows)
            ours_s = cpu_s(partial(read, path), repeats=1)
            print(f"{rows:,} rows: {ours_s:.1f} s, peak memory {peak_mb():.0f} MB")
        plain_s = cpu_s(partial(pd.read_csv, path, sep="|", usecols=TIMES + TEXTS, parse_dates=TIMES), repeats=1)
    print(f"That is {ours_s / plain_s:.1f} times as long as pandas.read_csv, whose peak is {peak_mb():.0f} MB.")


if __name__ == "__main__":
    main()
