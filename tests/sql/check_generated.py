"""Compares `lineage sql --batch` with generated queries that DuckDB accepts. Needs `pip install duckdb`.

Each query must give exactly its tables, its columns in order, their direct and indirect sources, and the columns
that decide its rows. Exits with 1 if any does not.
"""

from __future__ import annotations

import argparse
import itertools
import json
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import duckdb
from generator import TABLES, Generator, Query

Json = dict[str, Any]


def accepted(first_seed: int) -> Iterator[tuple[int, Query, set[str]]]:
    """The queries that DuckDB binds, with their seeds and input tables."""
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    for table, columns in TABLES.items():
        database.execute(f"CREATE TABLE {table} ({', '.join(f'{column} BIGINT' for column in columns)})")
    for seed in itertools.count(first_seed):
        generator = Generator(seed)
        query = generator.query(generator.random.randint(1, 3), {}, [])
        try:
            names = database.sql(query.sql).columns
        except (duckdb.BinderException, duckdb.NotImplementedException):
            continue
        if names != [column.text for column in query.columns]:
            sys.exit(f"seed {seed}: the generator is wrong, for DuckDB gives the columns {names}\n{query.sql}")
        yield seed, query, generator.inputs


def script(seed: int, query: Query) -> str:
    """The query alone, or written to a table, directly or through a temporary one."""
    forms = ["{}", "CREATE TABLE result AS {}", "CREATE TEMP TABLE step AS {}; CREATE TABLE result AS FROM step"]
    return forms[seed % len(forms)].format(query.sql)


def expected(query: Query, inputs: set[str]) -> Json:
    columns = [(column.text, sorted(column.direct), sorted(column.indirect)) for column in query.columns]
    return {"error": None, "inputs": sorted(inputs), "columns": columns, "rows": sorted(query.rows)}


def found(result: Json) -> Json:
    def sources(target: Json, kind: str | None) -> list[str]:
        return sorted(f"{it['table']}.{it['column']}" for it in target["sources"] if it.get("kind") == kind)

    return {
        "error": result.get("error") or result.get("diagnostics"),
        "inputs": result["inputs"],
        "columns": [(it["column"], sources(it, "direct"), sources(it, "indirect")) for it in result["columns"]],
        "rows": sorted({source for it in result["rows"] for source in sources(it, None)}),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lineage", help="the program to test")
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0, help="the first query's seed")
    args = parser.parse_args()
    cases = list(itertools.islice(accepted(args.seed), args.count))
    requests = (
        {"id": seed, "dialect": "duckdb", "sql": script(seed, query), "schemas": TABLES} for seed, query, _ in cases
    )
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    run = subprocess.run([args.lineage, "sql", "--batch"], input=lines, capture_output=True, text=True, check=False)
    failures = []
    for (seed, query, inputs), line in zip(cases, run.stdout.splitlines(), strict=True):
        want, got = expected(query, inputs), found(json.loads(line))
        if differences := [f"  {key}: expected {want[key]}, found {got[key]}" for key in want if want[key] != got[key]]:
            failures.append("\n".join([f"seed {seed}: {script(seed, query)}", *differences]))
    for failure in sorted(failures, key=len)[:5]:
        print(failure)
    edges = sum(len(column.sources) for _, query, _ in cases for column in query.columns)
    refused = cases[-1][0] - args.seed + 1 - len(cases)
    print(f"{len(cases)} queries with {edges} column edges: {len(failures)} wrong (DuckDB refused {refused} more)")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
