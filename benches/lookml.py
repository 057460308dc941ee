"""Times `lineage import lookml` beside DataHub's `lookml` source, and counts the fields that each gives an upstream.

pip install "acryl-datahub[lookml]==1.7.0.19"
python benches/lookml.py PROJECT --binary target/release/lineage [--var NAME=VALUE]...

Both are told that each connection is BigQuery's `p.d`, and are given the same constants. DataHub writes to a file, and
Lineage to an empty data folder. Each figure is the best of --runs.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

VIEWS = """query($after: String) { assets(first: 20, after: $after, filter: { pattern: "looker.*", kinds: [VIEW] }) {
  pageInfo { hasNextPage endCursor } nodes { object title
    columns(first: 10000) { nodes { name upstream(depth: 1, indirect: true) { columnEdges { totalCount } } } } } } }"""
# Its command line would also look for a newer version.
DATAHUB = """import json, sys
from datahub.ingestion.run.pipeline import Pipeline
Pipeline.create(json.loads(sys.argv[1]), report_to=None, no_progress=True).run()"""

# For each view and field, whether it has an upstream.
Fields = dict[tuple[str, str], bool]


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds, and seconds of CPU. The status 3 only says that some SQL was not understood."""

    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    environment = {**os.environ, "DATAHUB_TELEMETRY_ENABLED": "false"}
    started, spent = time.perf_counter(), cpu()
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 3), f"{command} failed: {done.stdout[-2000:]}{done.stderr[-2000:]}"
    return time.perf_counter() - started, cpu() - spent


def recipe(project: Path, constants: dict[str, str], output: Path) -> dict[str, Any]:
    texts = "\n".join(file.read_text() for file in project.rglob("*.lkml"))
    labels = re.findall(r'^connection: *"(.*)"', texts, re.MULTILINE)
    database = {"platform": "bigquery", "default_db": "p", "default_schema": "d"}
    source = {
        "base_folder": str(project),
        "project_name": "bench",
        "connection_to_platform_map": dict.fromkeys([*labels, *constants.values()], database),
        "lookml_constants": constants,
        "emit_reachable_views_only": False,
    }
    return {
        "source": {"type": "lookml", "config": source},
        "sink": {"type": "file", "config": {"filename": str(output)}},
    }


def datahub_fields(output: Path) -> Fields:
    fields: Fields = {}
    traced: set[tuple[str, str]] = set()
    for change in json.loads(output.read_text()):
        aspect = change.get("aspect", {}).get("json", {})
        view = change.get("entityUrn", ",").split(",")[-2:][0].rsplit(".", 1)[-1].lower()
        if change.get("aspectName") == "schemaMetadata":
            fields.update({(view, field["fieldPath"].lower()): False for field in aspect["fields"]})
        for edge in aspect.get("fineGrainedLineages", []):
            traced.update((view, it.rsplit(",", 1)[1][:-1].lower()) for it in edge["downstreams"] if edge["upstreams"])
    return {field: field in traced for field in fields}


def lineage_views(binary: str, data: Path) -> Iterator[Any]:
    after = None
    while True:
        command = [binary, "query", "--data", str(data), "--variables", json.dumps({"after": after})]
        reply = subprocess.check_output(command, input=VIEWS.encode())
        page = json.loads(reply)["data"]["assets"]
        # An explore's name starts with its model's.
        yield from (view for view in page["nodes"] if "/" not in view["object"])
        if not page["pageInfo"]["hasNextPage"]:
            return
        after = page["pageInfo"]["endCursor"]


def lineage_fields(binary: str, data: Path) -> Fields:
    return {
        (view["title"].lower(), column["name"].lower()): column["upstream"]["columnEdges"]["totalCount"] > 0
        for view in lineage_views(binary, data)
        for column in view["columns"]["nodes"]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--var", action="append", default=[], metavar="NAME=VALUE", help="a constant's value")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    binary = str(options.binary.resolve())
    project = options.project.resolve()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        constants = dict(pair.split("=", 1) for pair in options.var)
        flags = ["--dialect=bigquery", "--catalog=p", "--schema=d", *(f"--var={pair}" for pair in options.var)]
        command = [binary, "import", "lookml", str(project), *flags, "--data"]
        own = min(measure([*command, str(folder / str(run))]) for run in range(options.runs))
        command = [sys.executable, "-c", DATAHUB, json.dumps(recipe(project, constants, folder / "out.json"))]
        peer = min(measure(command) for _ in range(options.runs))
        ours = lineage_fields(binary, folder / "0")
        theirs = datahub_fields(folder / "out.json")
    for name, (seconds, cpu), fields in [("Lineage", own, ours), ("DataHub", peer, theirs)]:
        traced = sum(fields.values())
        print(f"{name}: {seconds:.2f} s ({cpu:.2f} s of CPU); {traced} of {len(fields)} fields have an upstream")
    print(f"Lineage is {peer[0] / own[0]:.1f} times as fast")
    # DataHub has one field for a dimension group, and Lineage one for each time frame.
    both = ours.keys() & theirs.keys()
    counts = [sum(fields[field] for field in both) for fields in (ours, theirs)]
    print(f"of the {len(both)} fields that both name alike, Lineage gives {counts[0]} an upstream, DataHub {counts[1]}")


if __name__ == "__main__":
    main()
