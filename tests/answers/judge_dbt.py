"""dbt judges `lineage scan`: the graph from a project's files is compared with the graph from its manifest.

python tests/answers/judge_dbt.py PROJECT TARGET_FOLDER [flags of lineage scan]

It fails unless tables, their edges and their details are the same, and each graph has 99% of the other's column edges.
Left out and counted are what only an incremental run adds, and the column edges of the models that dbt did not compile
or that ask the warehouse.
"""

import json
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from harness import LINEAGE, Lineage, lineage

ENOUGH = 0.99
SHOWN = 8
KINDS = ("model", "snapshot", "seed", "exposure", "metric")
QUESTIONS = ("asks the warehouse", "needs the columns of")
QUERY = """query($namespace: String!, $name: String!) { task(namespace: $namespace, name: $name) {
  code
  outputs(first: 1) { nodes { name kind description owners tags upstream(depth: 1) {
    gaps(first: 20) { nodes { message task { name } } }
    assetEdges(first: 150) { nodes {
      from { name } columnEdges(first: 1000) { nodes { from { name } to { name } kind } }
    } }
  } } }
} }"""


@dataclass
class Model:
    tables: set[str] = field(default_factory=set)
    columns: set[str] = field(default_factory=set)
    asks: bool = False
    has_branches: bool = False


def read(server: Lineage, namespace: str, name: str) -> Model:
    task = server.call(QUERY, namespace=namespace, name=name)["task"]
    if not task or not task["outputs"]["nodes"]:
        return Model()
    [output] = task["outputs"]["nodes"]
    gaps = [gap["message"] for gap in output["upstream"]["gaps"]["nodes"] if gap["task"] == {"name": name}]
    details = [f"{key}: {output[key]}" for key in ("kind", "description", "owners", "tags")]
    model = Model(
        tables={f"{output['name']} has {details}".lower()},
        asks=any(question in gap for gap in gaps for question in QUESTIONS),
        has_branches="or else the template gives" in (task["code"] or ""),
    )
    for edge in output["upstream"]["assetEdges"]["nodes"]:
        table = edge["from"]["name"]
        model.tables.add(f"{output['name']} <- {table}".lower())
        for link in edge["columnEdges"]["nodes"]:
            model.columns.add(f"{name}.{link['to']['name']} <- {table}.{link['from']['name']} {link['kind']}".lower())
    return model


def load(server: Lineage, *arguments: str) -> None:
    done = subprocess.run([LINEAGE, *arguments], cwd=server.folder, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 3):
        sys.exit(done.stderr)


def compare(what: str, theirs: set[str], ours: set[str]) -> float:
    """The smaller of the two shares."""
    shared = len(theirs & ours)
    print(f"{what}: {shared} shared, of {len(theirs)} from the manifest and {len(ours)} from the scan")
    for side, edges in [("manifest", theirs - ours), ("scan", ours - theirs)]:
        for edge in sorted(edges)[:: max(1, len(edges) // SHOWN)]:
            print(f"  only from the {side}: {edge}")
    return shared / max(len(theirs), len(ours)) if theirs or ours else 1


def judge(project: Path, target: Path, flags: list[str]) -> bool:
    manifest = json.loads((target / "manifest.json").read_text())
    namespace = f"dbt:{manifest['metadata']['project_name']}"
    listed = {**manifest["nodes"], **manifest["exposures"], **manifest["metrics"]}
    nodes = {
        name: node
        for name, node in listed.items()
        if node["resource_type"] in KINDS and node.get("config", {}).get("materialized") != "ephemeral"
    }
    theirs, ours = Model(), Model()
    left_out = {"not compiled": 0, "ask the warehouse": 0, "edges of incremental runs": 0}
    with lineage() as compiled, lineage() as scanned:
        load(compiled, "import", "dbt", str(target / "manifest.json"))
        load(scanned, "scan", str(project), *flags)
        for name, node in nodes.items():
            expected, found = read(compiled, namespace, name), read(scanned, namespace, name)
            is_compiled = node.get("compiled_code") or node["resource_type"] not in ("model", "snapshot")
            if found.asks or not is_compiled:
                left_out["ask the warehouse" if is_compiled else "not compiled"] += 1
                expected.columns, found.columns = set(), set()
            if found.has_branches:
                left_out["edges of incremental runs"] += len(found.tables - expected.tables)
                left_out["edges of incremental runs"] += len(found.columns - expected.columns)
                found.tables &= expected.tables
                found.columns &= expected.columns
            for whole, part in [(theirs, expected), (ours, found)]:
                whole.tables |= part.tables
                whole.columns |= part.columns
    print(f"{len(nodes)} nodes; left out:", ", ".join(f"{count} {why}" for why, count in left_out.items()))
    tables = compare("tables and their edges", theirs.tables, ours.tables)
    columns = compare("column edges", theirs.columns, ours.columns)
    return tables == 1 and columns >= ENOUGH


if __name__ == "__main__":
    sys.exit(0 if judge(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), sys.argv[3:]) else 1)
