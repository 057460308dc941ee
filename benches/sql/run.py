#!/usr/bin/env python3
"""Time SQL analysis on one core beside its peers, and check that it grows linearly.

Build first: cargo build --release --bin lineage --example bare_parse
The peers:   pip install "sqlglot[c]" openlineage-sql
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

Case = dict[str, Any]
ROUNDS = 3
KEYS = ("id", "dialect", "sql", "schemas")


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def union(size: int) -> str:
    return "INSERT INTO t " + " UNION ALL ".join(f"SELECT a FROM s{n}" for n in range(size))


def terms(size: int) -> str:
    return "SELECT a FROM s WHERE " + " OR ".join(f"c{n} = {n}" for n in range(size))


def columns(size: int) -> str:
    return "CREATE TABLE t AS SELECT " + ", ".join(f"c{n} + 1 AS d{n}" for n in range(size)) + " FROM s"


def ctes(size: int) -> str:
    links = (f", c{n + 1} AS (SELECT x.a + y.a AS a FROM c{n} x JOIN c{n} y ON x.a = y.a)" for n in range(size))
    return f"WITH c0 AS (SELECT a FROM s){''.join(links)} SELECT a FROM c{size}"


def statements(size: int) -> str:
    return "".join(f"INSERT INTO t{n} SELECT a, b FROM s{n};\n" for n in range(size))


def temporary_tables(size: int) -> str:
    links = (f"CREATE TEMP TABLE t{n + 1} AS SELECT t.a + s.a AS a FROM t{n} t, s{n} s;\n" for n in range(size))
    return f"{''.join(links)}INSERT INTO o SELECT a FROM t{size}"


def branches(size: int) -> str:
    steps = (f"IF n > {n} THEN SET n = n + (SELECT a FROM s{n}); END IF;\n" for n in range(size))
    return f"DECLARE n int;\n{''.join(steps)}INSERT INTO o (a) VALUES (n)"


SHAPES: list[tuple[str, Callable[[int], str], int]] = [
    ("UNION branches", union, 10_000),
    ("OR terms", terms, 10_000),
    ("columns", columns, 5_000),
    ("chained CTEs", ctes, 1_000),
    ("chained temporary tables", temporary_tables, 20_000),
    ("branches", branches, 20_000),
    # Last, since reading its answer grows this process, and Linux counts that in the peak of each later child.
    ("statements", statements, 100_000),
]


def run_program(command: list[str], cases: list[Case]) -> Cost:
    """The least CPU time of a few runs, with start-up and JSON, and the peak memory."""
    costs = []
    with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+") as answers:
        given.writelines(json.dumps(case) + "\n" for case in cases)
        for _ in range(ROUNDS):
            given.seek(0)
            _, status, usage = os.wait4(subprocess.Popen(command, stdin=given, stdout=answers).pid, 0)
            if status:
                sys.exit(f"{command[0]} failed")
            costs.append(Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
        answers.seek(0)
        if error := next((answer["error"] for answer in map(json.loads, answers) if "error" in answer), None):
            sys.exit(f"a case was not understood: {error}")
    return min(costs)


def sqlglot_lineage(case: Case) -> None:
    from sqlglot.lineage import lineage

    schema = {table: dict.fromkeys(names, "text") for table, names in case["schemas"].items()}
    lineage(None, case["sql"], schema=schema)


def openlineage_parse(case: Case) -> None:
    parse = importlib.import_module("openlineage_sql").parse  # It ships no types.

    parse([case["sql"]], dialect="generic")


def run_peer(analyse: Callable[[Case], None], cases: list[Case], rounds: int) -> float:
    """The least CPU time of a few runs, without start-up and JSON."""
    analyse(cases[0])
    times = []
    for _ in range(rounds):
        start = time.process_time()
        for case in cases:
            analyse(case)
        times.append(time.process_time() - start)
    return min(times)


def report_speed(lineage: list[str], bare_parse: str, cases: list[Case]) -> None:
    repeats = 20
    seconds = {
        "lineage": run_program(lineage, cases * repeats).seconds / repeats,
        "sqlparser, parse only": run_program([bare_parse], cases * repeats).seconds / repeats,
        "openlineage-sql": run_peer(openlineage_parse, cases, ROUNDS),
        "sqlglot": run_peer(sqlglot_lineage, cases, ROUNDS),
    }
    print("\n| | queries a second | time, as a multiple of Lineage's |\n|---|---|---|")
    for name, taken in seconds.items():
        print(f"| {name} | {len(cases) / taken:,.0f} | {taken / seconds['lineage']:.2f} |")


def report_growth(lineage: list[str]) -> None:
    print("| shape | a tenth | full size |\n|---|---|---|")
    for name, write, size in SHAPES:
        costs = (
            run_program(lineage, [{"id": name, "dialect": "generic", "sql": write(n)}]) for n in (size // 10, size)
        )
        cells = " | ".join(f"{cost.seconds * 1000:,.0f} ms, {cost.megabytes:,.0f} MiB" for cost in costs)
        print(f"| {size:,} {name} | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path, help="queries with their schemas, as `lineage sql --batch` reads them")
    parser.add_argument("--lineage", "--binary", default="target/release/lineage")
    parser.add_argument("--bare-parse", default="target/release/examples/bare_parse")
    options = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    lineage = [options.lineage, "sql", "--batch"]
    # A child's peak memory starts from this process's, so growth is measured before the peers are loaded.
    report_growth(lineage)
    cases = [json.loads(line) for line in options.cases.read_text().splitlines()]
    report_speed(lineage, options.bare_parse, [{key: case[key] for key in KEYS} for case in cases])


if __name__ == "__main__":
    main()
