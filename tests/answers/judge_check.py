"""Judges `check` by PostgreSQL: builds a random pipeline, changes it, and builds it again.

A change breaks the pipeline if the second build fails, or if a model whose file did not change now has other values
in a column that it had before, or another kind of type in a column that it names.
"""

import argparse
import sys
from collections import Counter
from typing import Any

import psycopg
from harness import Connection, Lineage, lineage, postgres
from pipelines import Pipeline, case

IMPORT = "mutation($input: GraphImportInput!) { graphImport(input: $input) { userErrors { message } } }"
CHECK = """query($input: GraphImportInput!) {
  check(input: $input) { verdict breaks { nodes { summary } } gaps { nodes { message } } }
}"""
MOST_FALSE_ALARMS = 0.02
DATE = 1082

# By model and column: whether it is a date, and its values.
Results = dict[tuple[str, str], tuple[bool, list[str]]]


def build(database: Connection, pipeline: Pipeline) -> Results:
    results: Results = {}
    with database.transaction(force_rollback=True):
        database.execute(pipeline.script().encode(), prepare=False)
        for model in pipeline.models:
            cursor = database.execute(f"SELECT * FROM {model.name}".encode(), prepare=False)
            rows = cursor.fetchall()
            for place, column in enumerate(cursor.description or []):
                results[model.name, column.name] = (column.type_code == DATE, sorted(str(row[place]) for row in rows))
    return results


def fault(database: Connection, before: Pipeline, after: Pipeline) -> str | None:
    old = build(database, before)
    try:
        new = build(database, after)
    except psycopg.errors.ProgrammingError as error:
        return str(error).splitlines()[0]
    unchanged = {model.name: model for model in after.models if model in before.models}
    for (name, column), (is_date, values) in new.items():
        if name in unchanged and (name, column) in old:
            if is_date and column in unchanged[name].named():
                return f"{name}.{column} has another type"
            if not is_date and values != old[name, column][1]:
                return f"{name}.{column} has other values"
    return None


def as_import(seed: int, files: dict[str, str]) -> dict[str, Any]:
    options = {"dialect": "POSTGRES", "catalog": f"case{seed}"}
    tasks = [
        {"namespace": f"case{seed}", "name": name, "sql": {"text": text, **options}} for name, text in files.items()
    ]
    return {"tasks": tasks}


def check(server: Lineage, seed: int, before: Pipeline, after: Pipeline) -> Any:
    files = before.files()
    assert server.call(IMPORT, input=as_import(seed, files))["graphImport"]["userErrors"] == []
    changed = [(name, text) for name, text in after.files().items() if files.get(name) != text]
    # The order in which files are sent must not matter.
    return server.call(CHECK, input=as_import(seed, dict(changed[:: 1 if seed % 2 else -1])))["check"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    counts: Counter[tuple[bool, str]] = Counter()
    with postgres() as database, lineage() as server:
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.cases):
            kind, before, after = case(seed)
            truth, answer = fault(database, before, after), check(server, seed, before, after)
            counts[truth is not None, answer["verdict"]] += 1
            if counts.total() % 100 == 0:
                print(f"{counts.total()} cases", file=sys.stderr)
            if answer["verdict"] != ("BREAKING" if truth else "SAFE"):
                changed = [text for text in after.files().values() if text not in before.files().values()]
                print(f"-- seed {seed}, {kind}; PostgreSQL: {truth or 'safe'}; check: {answer}")
                print(*before.files().values(), "-- the change:", *changed, "", sep="\n", flush=True)
    for (breaks, verdict), count in sorted(counts.items()):
        print(f"{'breaks' if breaks else 'safe':6}  called {verdict:8}  {count:5}")
    missed = counts[True, "SAFE"] + counts[True, "UNKNOWN"]
    false_alarms = counts[False, "BREAKING"] + counts[False, "UNKNOWN"]
    return int(missed > 0 or false_alarms > MOST_FALSE_ALARMS * (false_alarms + counts[False, "SAFE"]))


if __name__ == "__main__":
    sys.exit(main())
