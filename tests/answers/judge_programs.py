"""Has a real database judge the lineage of generated stored programs.

Each program is run again and again while one source column is varied. An output column that changes must depend on that
source: by an edge into it, or into its table's rows. One in which a huge source value shows must have a direct edge.
Exits with 1 if an edge is missing. Needs PostgreSQL's or MariaDB's server programs.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import harness
from programs import NUMBER, OUTPUTS, SOURCES, Program

HUGE = 10**24
# A PostgreSQL session keeps the plans of routines that are gone, and slows down with each.
PROGRAMS_PER_SERVER = 150
VARIED = [(table, at) for table, columns in SOURCES.items() for at in range(1, len(columns))]
RESULTS = [f"{table}.{column}" for table, columns in OUTPUTS.items() for column in columns]

Data = dict[str, list[list[int]]]
Edge = tuple[str, str]
# Gives each output column's values, for each set of source rows.
Database = Callable[[Program, list[Data]], list[list[str]]]


def tables(options: str) -> list[str]:
    listed = {table: ", ".join(f"{name} {NUMBER}" for name in columns) for table, columns in (SOURCES | OUTPUTS).items()}
    return [f"CREATE TABLE {table} ({columns}){options}" for table, columns in listed.items()]


def trial(data: Data, joined: str) -> str:
    """Statements that run the program on these rows, and select all outputs as one row."""
    emptied = [f"DELETE FROM {table}" for table in [*SOURCES, *OUTPUTS, "w"]]
    filled = [f"INSERT INTO {table} VALUES {', '.join(str(tuple(row)) for row in rows)}" for table, rows in data.items()]
    shown = [f"(SELECT {joined.format(name)} FROM {name.split('.')[0]})" for name in RESULTS]
    return "; ".join([*emptied, *filled, "CALL main()", f"SELECT {', '.join(shown)}"])


@contextmanager
def postgres() -> Iterator[Database]:
    with harness.postgres("jit=off", "synchronous_commit=off") as connection:
        connection.prepare_threshold = None
        connection.execute("; ".join(tables("")).replace("CREATE", "CREATE UNLOGGED").encode())
        connection.execute(f"CREATE TEMPORARY TABLE w (x {NUMBER}, y {NUMBER})".encode())

        def run(program: Program, sets: list[Data]) -> list[list[str]]:
            joined = "string_agg(coalesce({0}::text, 'null'), ' ' ORDER BY {0})"
            with connection.transaction(force_rollback=True):
                cursor = connection.execute("; ".join(program.definitions + [trial(it, joined) for it in sets]).encode())
                rows = [result.fetchone() for result in cursor.results() if result.description]
            if program.seed % 10 == 0:
                connection.execute(f"VACUUM w, {', '.join(SOURCES | OUTPUTS)}".encode())
            return [[value or "" for value in row] for row in rows if row]

        yield run


@contextmanager
def mariadb() -> Iterator[Database]:
    """It listens only on a socket in its own folder."""
    with tempfile.TemporaryDirectory() as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", *["--user=root"] * (os.geteuid() == 0)]
        subprocess.run(["mariadb-install-db", *common, "--skip-test-db"], check=True, capture_output=True)
        options = [f"--socket={folder}/socket", "--skip-networking", "--skip-grant-tables", "--group-concat-max-len=1000000"]
        server = subprocess.Popen(["/usr/sbin/mariadbd", *common, *options], stderr=subprocess.DEVNULL)

        def run(program: Program, sets: list[Data]) -> list[list[str]]:
            joined = "group_concat(coalesce({0}, 'null') ORDER BY {0} SEPARATOR ' ')"
            setup = ["DROP DATABASE IF EXISTS judged", "CREATE DATABASE judged", "USE judged", *tables(" ENGINE=MEMORY")]
            setup.append(f"CREATE TEMPORARY TABLE w (x {NUMBER}, y {NUMBER}) ENGINE=MEMORY")
            script = "DELIMITER //\n" + "//\n".join(setup + program.definitions + [trial(it, joined) for it in sets]) + "//"
            client = ["mariadb", "--no-defaults", f"--socket={folder}/socket", "--batch", "--skip-column-names"]
            printed = subprocess.run(client, input=script, text=True, check=True, stdout=subprocess.PIPE).stdout
            return [line.split("\t") for line in printed.splitlines()]

        try:
            while not os.path.exists(f"{folder}/socket") and server.poll() is None:
                time.sleep(0.1)
            yield run
        finally:
            server.terminate()
            server.wait()


def observed(database: Database, program: Program, samples: int) -> tuple[set[Edge], set[Edge]]:
    """Which output columns changed with which source columns, and in which of them the source's value showed."""
    chance = random.Random(program.seed)
    sets: list[Data] = []
    for _ in range(samples):
        base = {table: [[id, chance.randint(0, 5), chance.randint(0, 5)] for id in range(3)] for table in SOURCES}
        sets.append(base)
        for table, at in VARIED:
            for is_huge in [False, True]:
                rows = [row.copy() for row in base[table]]
                for row in rows:
                    row[at] = row[at] + HUGE if is_huge else chance.randint(0, 5)
                sets.append(base | {table: rows})
    results = iter(database(program, sets))
    changed, showed = set(), set()
    for _ in range(samples):
        before = next(results)
        for table, at in VARIED:
            for after in [next(results), next(results)]:
                for output, old, new in zip(RESULTS, before, after, strict=True):
                    edge = (f"{table}.{SOURCES[table][at]}", output)
                    if old != new:
                        changed.add(edge)
                    if any(value.isdigit() and int(value) >= HUGE for value in new.split()):
                        showed.add(edge)
    return changed, showed


def claimed(answer: dict[str, Any]) -> tuple[set[Edge], set[Edge]]:
    """All dependences, and the direct ones, followed through the outputs to the varied columns."""
    every: defaultdict[str, set[str]] = defaultdict(set)
    direct: defaultdict[str, set[str]] = defaultdict(set)
    # What decides a table's rows decides those of the tables that are filled from it.
    rows = [
        {"table": flow["output"], "sources": own["sources"]}
        for flow in answer["flows"]
        for own in answer["rows"]
        if own["table"] in [flow["output"], *flow["inputs"]]
    ]
    for target in answer["columns"] + rows:
        columns = [target["column"]] if "column" in target else OUTPUTS.get(target["table"], [])
        for source in target["sources"]:
            for column in columns:
                for edges in [every, direct] if source.get("kind") == "direct" else [every]:
                    edges[f"{target['table']}.{column}"].add(f"{source['table']}.{source['column']}")

    def followed(edges: defaultdict[str, set[str]]) -> set[Edge]:
        for _ in RESULTS:
            for output in RESULTS:
                edges[output] |= {further for source in edges[output] & set(RESULTS) for further in edges[source]}
        varied = {f"{table}.{SOURCES[table][at]}" for table, at in VARIED}
        return {(source, output) for output in RESULTS for source in edges[output] & varied}

    return followed(every), followed(direct)


def judge(database: Database, program: Program, answer: dict[str, Any], samples: int) -> Counter[str]:
    changed, showed = observed(database, program, samples)
    every, direct = claimed(answer)
    tally = Counter(changed=len(changed), showed=len(showed), every=len(every), direct=len(direct))
    tally.update(extra=len(every - changed), extra_direct=len(direct - showed))
    if changed - every or showed - direct or answer.get("diagnostics"):
        tally["wrong"] += 1
        print(f"seed {program.seed}: misses {sorted(changed - every)}, as direct {sorted(showed - direct)}")
        print(answer.get("diagnostics", ""), program.script(), sep="\n")
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["postgres", "mariadb"], default="postgres")
    parser.add_argument("--programs", type=int, default=200)
    parser.add_argument("--samples", type=int, default=2, help="sets of source rows; more show more edges")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--binary", default=harness.LINEAGE)
    options = parser.parse_args()
    is_postgres = options.database == "postgres"
    programs = [Program(options.first_seed + at, is_postgres) for at in range(options.programs)]
    cases = "\n".join(json.dumps({"dialect": options.database, "sql": it.script(), "schemas": SOURCES | OUTPUTS, "detail": True}) for it in programs)
    printed = subprocess.run([options.binary, "sql", "--batch"], input=cases, text=True, check=True, stdout=subprocess.PIPE)
    tally: Counter[str] = Counter()
    cases_and_answers = list(zip(programs, printed.stdout.splitlines(), strict=True))
    for start in range(0, len(programs), PROGRAMS_PER_SERVER):
        with postgres() if is_postgres else mariadb() as database:
            for program, line in cases_and_answers[start : start + PROGRAMS_PER_SERVER]:
                tally += judge(database, program, json.loads(line), options.samples)
    print(f"{options.programs} programs on {options.database}: {tally['wrong']} with a missing edge or a diagnostic")
    print(f"{tally['changed']} dependences seen; of {tally['every']} claimed, {tally['extra'] / tally['every']:.1%} never showed")
    print(f"{tally['showed']} values seen; of {tally['direct']} direct edges, {tally['extra_direct'] / tally['direct']:.1%} never showed")
    return 1 if tally["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())
