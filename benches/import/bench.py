"""Times `lineage import` on generated input: a dbt project beside sqlglot, and query logs of growing length.

python benches/import/bench.py target/release/lineage [--models 5000] [--statements 1000000] [--sample 100]
"""

import argparse
import csv
import importlib
import json
import os
import random
import subprocess
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

COLUMNS = [f"c{number}" for number in range(12)]
SOURCES = 50


def measure(binary: str, folder: Path, *arguments: str) -> tuple[float, float, float, dict[str, Any]]:
    """Seconds on the clock, CPU seconds, peak megabytes and the account. The command hosts the server too."""
    command = [
        binary,
        "import",
        *arguments,
        "--data",
        tempfile.mkdtemp(dir=folder),
        "--format",
        "json",
    ]
    started = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert child.stdout
    account = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, f"{command} failed"
    return (
        time.perf_counter() - started,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / 1024,
        json.loads(account),
    )


def model_sql(left: str, right: str) -> str:
    copied = ", ".join(f"l.{column}" for column in COLUMNS[:8])
    return f"""with kept as (select * from wh.mart.{left} where c1 is not null),
totals as (select c0, sum(c2) as total, max(c3) as latest from wh.mart.{right} group by c0),
final as (
  select {copied}, coalesce(t.total, 0) as c8, case when l.c9 > 0 then l.c9 else t.latest end as c9,
         row_number() over (partition by l.c0 order by l.c10) as c10, l.c11 + t.total as c11
  from kept l left join totals t on l.c0 = t.c0)
select * from final"""


def write_project(folder: Path, models: int) -> list[str]:
    """Each model joins two earlier relations. Only the sources are in the catalog. Returns the models' SQL."""
    choose, ids = (
        random.Random(1),
        [f"source.bench.raw.s{number}" for number in range(SOURCES)],
    )

    def node(unique_id: str) -> dict[str, Any]:
        kind, *_, name = unique_id.split(".")
        return {
            "resource_type": kind,
            "package_name": "bench",
            "database": "wh",
            "schema": "mart",
            "name": name,
        }

    def artifact(kind: str, **content: Any) -> None:
        version = f"https://schemas.getdbt.com/dbt/{kind}/v12.json"
        metadata = {
            "dbt_schema_version": version,
            "project_name": "bench",
            "adapter_type": "snowflake",
        }
        (folder / f"{kind}.json").write_text(json.dumps({"metadata": metadata, **content}))

    sources, nodes = {unique_id: node(unique_id) for unique_id in ids}, {}
    for number in range(models):
        parents, unique_id = choose.sample(ids, 2), f"model.bench.m{number}"
        sql = model_sql(*(parent.split(".")[-1] for parent in parents))
        nodes[unique_id] = {
            **node(unique_id),
            "compiled_code": sql,
            "depends_on": {"nodes": parents},
        }
        ids.append(unique_id)
    columns = {name: {"name": name, "type": "NUMBER", "index": index} for index, name in enumerate(COLUMNS)}
    artifact("manifest", nodes=nodes, sources=sources)
    artifact("catalog", sources={unique_id: {"columns": columns} for unique_id in sources})
    return [model["compiled_code"] for model in nodes.values()]


def sqlglot_seconds(queries: list[str]) -> float:
    """CPU time to parse and qualify each query once, and to trace each of its columns."""
    sqlglot, tracing = (
        importlib.import_module("sqlglot"),
        importlib.import_module("sqlglot.lineage"),
    )
    started = time.process_time()
    for sql in queries:
        tree = sqlglot.parse_one(sql, dialect="snowflake")
        tables = {table.name: dict.fromkeys(COLUMNS, "int") for table in tree.find_all(sqlglot.exp.Table) if table.db}
        schema = {"wh": {"mart": tables}}
        traced = tracing.lineage(None, tree, schema, dialect="snowflake", trim_selects=False, copy=False)
        assert len(traced) == len(COLUMNS)
    return time.process_time() - started


def write_log(path: Path, statements: int) -> None:
    """Snowflake's layout over 30 days: 500 tables, 40 users, one write in ten, and new literals every time."""
    choose, start = random.Random(2), datetime(2025, 1, 1, tzinfo=UTC)
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(
            [
                "QUERY_ID",
                "QUERY_TEXT",
                "DATABASE_NAME",
                "SCHEMA_NAME",
                "SESSION_ID",
                "USER_NAME",
                "START_TIME",
            ]
        )
        for number in range(statements):
            table, column = choose.randrange(500), choose.choice(COLUMNS)
            sql = f"select c0, {column} from t{table} where c1 = {number} and c2 in ('a{number}', 'b') limit 10"
            if number % 10 == 0:
                sql = f"insert into t{table + 500} (c0, c1) {sql}"
            at = start + timedelta(days=30 * number / statements)
            user = f"user{(table + choose.randrange(4)) % 40}"
            rows.writerow([number, sql, "WH", "MART", number // 20, user, at.isoformat()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--models", type=int, default=5000)
    parser.add_argument("--statements", type=int, default=1_000_000)
    parser.add_argument(
        "--sample",
        type=int,
        help="give sqlglot only so many models, and scale its time",
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if options.models:
            queries = write_project(folder, options.models)
            clock, cpu, peak, account = measure(options.binary, folder, "dbt", scratch)
            assert account["added"]["edges"] == 2 * options.models and not account["warnings"], account
            sample = queries[: options.sample]
            theirs = sqlglot_seconds(sample) * len(queries) / len(sample)
            print(f"dbt, {options.models} models: {clock:.1f} s, {cpu:.1f} s CPU, {peak:.0f} MB")
            print(
                f"sqlglot, from {len(sample)} of them: {theirs:.1f} s CPU, {theirs / cpu:.1f} times as much",
                flush=True,
            )
        for statements in [options.statements // 4, options.statements] if options.statements else []:
            write_log(folder / "log.csv", statements)
            clock, cpu, peak, account = measure(options.binary, folder, "query-log", str(folder / "log.csv"))
            assert account["loaded"] == statements, account
            print(
                f"log, {statements} statements: {clock:.1f} s, {cpu:.1f} s CPU, {peak:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
