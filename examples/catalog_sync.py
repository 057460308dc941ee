"""Keeps a SQLite copy of the assets: pages through all of them once, then follows the changes.

Usage: python3 catalog_sync.py copy.db [--follow], with LINEAGE_URL and LINEAGE_TOKEN set.
"""

import json
import os
import sqlite3
import sys
import time
import urllib.request
from typing import Any

PAGE = int(os.environ.get("PAGE", "500"))
FIELDS = """
fragment Copied on Asset {
  id name kind description owners
  columns(first: 10000) { nodes { name dataType } }
  upstream(depth: 1) { assets(first: 10000) { nodes { id } } }
}"""
ASSETS = """query ($first: Int!, $after: String) {
  assets(first: $first, after: $after) { nodes { ...Copied } pageInfo { hasNextPage endCursor } }
}"""
CHANGES = """query ($first: Int!, $after: String) {
  changes(first: $first, after: $after) {
    nodes { kind assetName differences { before } asset { ...Copied } }
    pageInfo { hasNextPage endCursor }
  }
}"""


def ask(query: str, **variables: object) -> Any:
    request = urllib.request.Request(
        f"{os.environ['LINEAGE_URL']}/graphql",
        json.dumps({"query": query, "variables": variables}).encode(),
        {"Authorization": f"Bearer {os.environ['LINEAGE_TOKEN']}", "Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=60) as response:
        answer = json.load(response)
    if "errors" in answer:
        sys.exit(answer["errors"][0]["message"])
    return answer["data"]


def save(db: sqlite3.Connection, asset: dict[str, Any]) -> None:
    columns = json.dumps(asset["columns"]["nodes"])
    sources = json.dumps(sorted(source["id"] for source in asset["upstream"]["assets"]["nodes"]))
    row = asset["id"], asset["name"], asset["kind"], asset["description"], json.dumps(asset["owners"]), columns, sources
    db.execute("REPLACE INTO assets VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def copy_all(db: sqlite3.Connection) -> None:
    # Read first, so that whatever is written during the paging is among the changes after it.
    db.execute("INSERT INTO place VALUES (?)", [ask("{ revision }")["revision"]])
    after, more = None, True
    while more:
        page = ask(ASSETS + FIELDS, first=PAGE, after=after)["assets"]
        for asset in page["nodes"]:
            save(db, asset)
        after, more = page["pageInfo"]["endCursor"], page["pageInfo"]["hasNextPage"]


def apply_changes(db: sqlite3.Connection) -> bool:
    """Applies one page of them, and says whether there are more."""
    [after] = db.execute("SELECT cursor FROM place").fetchone()
    page = ask(CHANGES + FIELDS, first=PAGE, after=after)["changes"]
    for change in page["nodes"]:
        # A change holds the name as it was then, and the asset as it is now: null, if it has gone since.
        name = change["differences"][0]["before"] if change["kind"] == "ASSET_RENAMED" else change["assetName"]
        db.execute("DELETE FROM assets WHERE name = ?", [name])
        if change["asset"]:
            save(db, change["asset"])
    db.execute("UPDATE place SET cursor = ?", [page["pageInfo"]["endCursor"] or after])
    return bool(page["pageInfo"]["hasNextPage"])


def main() -> None:
    db = sqlite3.connect(sys.argv[1])
    db.execute("CREATE TABLE IF NOT EXISTS assets (id PRIMARY KEY, name UNIQUE, kind, about, owners, columns, sources)")
    db.execute("CREATE TABLE IF NOT EXISTS place (cursor)")
    # The rows and the cursor are committed together, so a crash loses nothing.
    with db:
        if not db.execute("SELECT * FROM place").fetchone():
            copy_all(db)
    while True:
        with db:
            more = apply_changes(db)
        if not more:
            if "--follow" not in sys.argv:
                return
            time.sleep(1)


if __name__ == "__main__":
    main()
