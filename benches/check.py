"""Times `lineage check --base` beside `lineage scan`, and a check of a wide table beside one a tenth as wide.

python benches/check.py --binary target/release/lineage [--models 2000] [--columns 5000]
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from scan import measure, write_project

REPEATS = 3


def commit(folder: Path) -> None:
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "base"]):
        subprocess.run(["git", *command], cwd=folder, check=True, capture_output=True)


def edit(file: Path, old: str, new: str) -> None:
    file.write_text(file.read_text().replace(old, new))


def check(binary: str, folder: Path) -> tuple[float, int]:
    """The median time, and how many columns change."""
    runs = [measure([binary, "check", "--base", "HEAD", "--format", "json"], folder) for _ in range(REPEATS)]
    changed: int = json.loads(runs[0][1])["changedColumns"]["totalCount"]
    assert changed > 0
    return statistics.median(cost.seconds for cost, _ in runs), changed


def scan(binary: str, folder: Path) -> float:
    with tempfile.TemporaryDirectory() as data:
        return measure([binary, "scan", "--data", data], folder)[0].seconds


def one_file(binary: str, models: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_project(folder, models)
        commit(folder)
        scanned = statistics.median(scan(binary, folder) for _ in range(REPEATS))
        print(f"scan of {models} models: {scanned:.2f} s")
        for title, model, old, new in [
            ("an expression of the last model", models - 1, "l.c11 + t.total", "l.c11 - t.total"),
            ("the join of the first model", 0, "left join", "join"),
        ]:
            [file] = folder.glob(f"models/*/*/m{model}.sql")
            text = file.read_text()
            edit(file, old, new)
            seconds, changed = check(binary, folder)
            print(
                f"check of {title}: {seconds:.2f} s, {seconds / scanned:.2f} times the scan; {changed} columns change"
            )
            file.write_text(text)


def wide(binary: str, columns: int) -> float:
    names = [f"c{number}" for number in range(columns)]
    listed = ", ".join(names)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "t.sql").write_text(f"create table d.s.t ({', '.join(f'{it} int' for it in names)})")
        (folder / "v.sql").write_text(
            f"create table d.s.v as select {listed} from d.s.t where c0 > 0 group by {listed}"
        )
        commit(folder)
        edit(folder / "v.sql", "c0 > 0", "c0 > 1")
        seconds, changed = check(binary, folder)
        assert changed == columns
        print(f"check of {columns} grouped columns: {seconds:.2f} s")
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--models", type=int, default=2000)
    parser.add_argument("--columns", type=int, default=5000)
    options = parser.parse_args()
    binary = str(options.binary.resolve())
    one_file(binary, options.models)
    tenth = wide(binary, options.columns // 10)
    print(f"ten times the columns take {wide(binary, options.columns) / tenth:.1f} times as long")


if __name__ == "__main__":
    main()
