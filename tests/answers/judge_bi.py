"""Imports each folder of real Power BI, Tableau or LookML files, and says how far the fields of its charts are traced.

python tests/answers/judge_bi.py FORMAT FOLDER... [--list] [--m-parser FOLDER]

The result is also compared with a second opinion: Tableau's own dependency lists, `lkml` (pip), or Microsoft's parser
of M, for which --m-parser names a folder after `npm install @microsoft/powerquery-parser`.
"""

import argparse
import json
import re
import subprocess
import textwrap
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import lkml
from harness import LINEAGE, Lineage, lineage

TOOLS = {"powerbi", "tableau", "looker"}
ASSETS = """query($after: String) { assets(first: 20, after: $after) { pageInfo { hasNextPage endCursor } nodes {
  name catalog schema object title kind producers { nodes { id } }
  columns(first: 10000) { nodes { id name upstream(depth: 1, indirect: true) {
    columnEdges(first: 5000) { nodes { from { id } kind transform } } } } } } } }"""
GAPS = """query($after: String) { diagnostics(first: 1000, after: $after) { pageInfo { hasNextPage endCursor }
  nodes { code message task { id } } } }"""
PARSE_M = """const { TaskUtils, DefaultSettings } = require("@microsoft/powerquery-parser");
const parses = async (text) => TaskUtils.isParseStageOk(await TaskUtils.tryLexParse(DefaultSettings, text));
Promise.all(JSON.parse(require("fs").readFileSync(0)).map(parses)).then((all) => console.log(JSON.stringify(all)));"""

Json = Any
Note = Callable[[str, str], None]


def pages(server: Lineage, document: str) -> Iterator[Json]:
    after = None
    while True:
        [page] = server.call(document, after=after).values()
        yield from page["nodes"]
        if not page["pageInfo"]["hasNextPage"]:
            return
        after = page["pageInfo"]["endCursor"]


class Graph:
    def __init__(self, server: Lineage, tool: str, folder: Path) -> None:
        command = [LINEAGE, "import", tool, folder.resolve(), "--format", "json"]
        done = subprocess.run(command, cwd=server.folder, capture_output=True, text=True, check=False)
        assert done.returncode in (0, 3), done.stderr
        self.skipped: list[str] = json.loads(done.stdout)["skipped"]
        self.assets = list(pages(server, ASSETS))
        self.columns = {column["id"]: (asset, column) for asset in self.assets for column in asset["columns"]["nodes"]}
        self.gaps: dict[str, list[Json]] = defaultdict(list)
        for gap in pages(server, GAPS):
            if gap["task"]:
                self.gaps[gap["task"]["id"]].append(gap)

    def sources(self, column: str, with_rows: bool) -> list[str]:
        """Without `with_rows`, what gives its value, or else what chooses among constants."""
        edges = self.columns[column][1]["upstream"]["columnEdges"]["nodes"]
        if not with_rows:
            direct = [edge for edge in edges if edge["kind"] == "DIRECT"]
            edges = direct or [edge for edge in edges if edge["transform"] == "CONDITIONAL"]
        return [edge["from"]["id"] for edge in edges]

    def upstream(self, start: list[str], with_rows: bool) -> set[str]:
        seen = set(start)
        waiting = list(start)
        while waiting:
            new = set(self.sources(waiting.pop(), with_rows)) - seen
            seen |= new
            waiting += new
        return seen

    def gaps_of(self, asset: Json) -> list[Json]:
        return [gap for task in asset["producers"]["nodes"] for gap in self.gaps[task["id"]]]

    def end_of(self, column_id: str) -> tuple[str, str] | None:
        """What the route meets at this column. A gap that names no column counts for each that has no source."""
        asset, column = self.columns[column_id]
        place = f"{asset['name']} {column['name']}"
        if asset["catalog"] not in TOOLS:
            return "source", place
        if not asset["producers"]["nodes"]:
            return "elsewhere", asset["name"]
        is_end = not self.sources(column_id, with_rows=False)
        for gap in self.gaps_of(asset):
            named = re.match(r"((`[^`]*`|its rows)(, )?)+(?=: | needs | reads )", gap["message"])
            if gap["code"] != "DEFAULT_NAME" and (f"`{column['name']}`" in named[0] if named else is_end):
                return "gap", f"{asset['name']}: {gap['message'][named.end() if named else 0 :].lstrip(': ')}"
        return ("constant", place) if is_end else None


def judge_fields(graph: Graph, note: Note) -> None:
    """A field counts by the worst that any of its routes meets."""
    order = ["gap", "elsewhere", "source", "constant"]
    for column_id, (asset, _) in graph.columns.items():
        if asset["kind"] == "CHART":
            ends = filter(None, map(graph.end_of, sorted(graph.upstream([column_id], with_rows=False))))
            kind, why = min(ends, key=lambda end: order.index(end[0]), default=("gap", "a circle"))
            note(f"fields: {kind}", "" if kind == "source" else why)


def workbooks(folder: Path) -> Iterator[tuple[str, ElementTree.Element]]:
    for path in sorted(folder.rglob("*.twb*")):
        if path.suffix == ".twb":
            yield path.stem, ElementTree.parse(path).getroot()
        else:
            with zipfile.ZipFile(path) as archive:
                name = min((name for name in archive.namelist() if name.endswith(".twb")), key=len)
                yield path.stem, ElementTree.fromstring(archive.read(name))


def judge_tableau(graph: Graph, folder: Path, note: Note) -> None:
    """A sheet lists each field that it needs, also those that only its calculations do."""
    sheets = {asset["object"]: asset for asset in graph.assets if asset["schema"] == "sheet"}
    books = list(workbooks(folder))
    bearers = Counter(name.lower() for name, _ in books)
    for book, root in books:
        for element in root.findall("worksheets/worksheet") if bearers[book.lower()] == 1 else []:
            sheet = sheets.get(" ".join(f"{book}/{element.get('name')}".split()))
            own = [column["id"] for column in sheet["columns"]["nodes"]] if sheet else []
            if not own:
                continue

            def names(columns: set[str]) -> set[str]:
                return {re.sub(r" \((\d+|Count)\)$", "", graph.columns[it][1]["name"]) for it in columns}

            listed = {}
            for source in element.findall("table/view/datasource-dependencies"):
                defined = root.findall("datasources/datasource")
                defined = [it for it in defined if it.get("name") == source.get("datasource")]
                captions = {it.get("name"): it.get("caption") for own in defined for it in own.findall("column")}
                for column in source.findall("column") if source.get("datasource") != "Parameters" else []:
                    name = column.attrib["name"]
                    caption = captions.get(name) or column.get("caption") or name[1:-1].replace("]]", "]")
                    listed[re.sub(r" \((\d+|Count)\)$", "", caption)] = (
                        name in captions or column.find("calculation") is None
                    )
            reached = names(graph.upstream(own, with_rows=True))
            for name in (name for name, is_of_source in listed.items() if is_of_source):
                found = name in reached
                note(f"listed fields: {'reached' if found else 'not reached'}", "" if found else f"{book}: {name}")
            read = {source for column in own for source in graph.sources(column, with_rows=False)}
            for name in names(read):
                found = name in listed
                note(f"shown fields: {'listed' if found else 'not listed'}", "" if found else f"{book}: {name}")


def judge_lookml(graph: Graph, folder: Path, note: Note) -> None:
    columns: dict[str, set[str]] = defaultdict(set)
    for asset, column in graph.columns.values():
        if asset["catalog"] == "looker" and asset["kind"] == "VIEW":
            columns[asset["title"]].add(column["name"].lower())
    for path in sorted(folder.rglob("*.lkml")):
        is_read = not any(f"{path.relative_to(folder)}:" in fault for fault in graph.skipped)
        try:
            views = lkml.load(path.read_text(encoding="utf-8-sig")).get("views", [])
        except (SyntaxError, KeyError):
            note(f"files: {'only we parse' if is_read else 'neither parses'}", str(path))
            continue
        note(f"files: {'both parse' if is_read else 'only lkml parses'}", "" if is_read else str(path))
        for view in views:
            # A view that is only there to be extended is no asset.
            own = columns.get(view["name"].lstrip("+"))
            for field in view.get("dimensions", []) + view.get("measures", []) if own else []:
                found = field["name"].lower() in (own or ())
                note(f"lkml's fields: {'found' if found else 'missing'}", "" if found else f"{path}: {field['name']}")


def m_queries(folder: Path) -> Iterator[str]:
    def of_model(text: str) -> Iterator[str]:
        model = json.loads(text)["model"]
        sources = [it["source"] for table in model.get("tables", []) for it in table.get("partitions", [])]
        for query in model.get("expressions", []) + [it for it in sources if it.get("type") == "m"]:
            yield query["expression"] if isinstance(query["expression"], str) else "\n".join(query["expression"])

    shared = r"^expression (?:'[^\n]*?'|[^=\n]*) =((?s: ```.*?```)|.*(?:\n(?:\t\t.*)?$)*)"
    partition = r"^\tpartition .* = m\n(?:\t\t.*\n)*?\t\tsource =((?s: ```.*?```)|.*(?:\n(?:\t\t\t.*)?$)*)"
    for path in sorted(folder.rglob("*")):
        if path.suffix == ".bim":
            yield from of_model(path.read_text(encoding="utf-8-sig"))
        elif path.suffix == ".pbit" and "DataModelSchema" in zipfile.ZipFile(path).namelist():
            yield from of_model(zipfile.ZipFile(path).read("DataModelSchema").decode("utf-16-le").lstrip("\ufeff"))
        elif path.suffix == ".tmdl":
            for pattern in (shared, partition):
                found = re.findall(pattern, path.read_text(encoding="utf-8-sig"), re.MULTILINE)
                yield from (textwrap.dedent(text).strip().strip("`") for text in found)


def judge_m(folder: Path, parser: Path, note: Note) -> None:
    """Each query is judged whole, and cut off in the middle."""
    whole = sorted(set(m_queries(folder)))
    queries = whole + [query[: len(query) // 2] for query in whole]
    reply = subprocess.run(
        ["node", "-e", PARSE_M], cwd=parser, input=json.dumps(queries).encode(), check=True, stdout=subprocess.PIPE
    )
    tables = [
        {
            "name": f"q{number}",
            "columns": [{"name": "x"}],
            "partitions": [{"source": {"type": "m", "expression": text}}],
        }
        for number, text in enumerate(queries)
    ]
    with lineage() as server:
        (server.folder / "all.bim").write_text(json.dumps({"model": {"tables": tables}}))
        gaps = Graph(server, "powerbi", server.folder / "all.bim").gaps
    said = " ".join(gap["message"] for own in gaps.values() for gap in own)
    refused = {int(number) for number in re.findall(r"`q(\d+)` at \S+ was not understood", said)}
    for number, parses in enumerate(json.loads(reply.stdout)):
        agree = parses == (number not in refused)
        verdict = ("both parse" if parses else "neither parses") if agree else f"only {'it' if parses else 'we'} parse"
        note(f"{'whole' if number < len(whole) else 'cut'} M: {verdict}", "" if agree else repr(queries[number][-200:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("format", choices=["powerbi", "tableau", "lookml"])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--list", action="store_true", help="print each gap, constant and disagreement")
    parser.add_argument("--m-parser", type=Path)
    options = parser.parse_args()
    total: Counter[str] = Counter()
    for folder in options.folders:
        notes: Counter[tuple[str, str]] = Counter()

        def note(kind: str, detail: str, notes: Counter[tuple[str, str]] = notes) -> None:
            notes[kind, detail] += 1

        with lineage() as server:
            graph = Graph(server, options.format, folder)
        for fault in graph.skipped:
            note("skipped", fault)
        judge_fields(graph, note)
        if options.format == "tableau":
            judge_tableau(graph, folder, note)
        elif options.format == "lookml":
            judge_lookml(graph, folder, note)
        elif options.m_parser:
            judge_m(folder, options.m_parser, note)
        counts = Counter(kind for kind, _ in notes.elements())
        total += counts
        print(f"{folder.name}: {dict(sorted(counts.items()))}")
        for (kind, detail), count in sorted(notes.items()):
            if options.list and detail:
                print(f"  {count} {kind}: {detail}")
    print(f"all: {dict(sorted(total.items()))}")


if __name__ == "__main__":
    main()
