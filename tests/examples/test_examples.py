"""Each example in examples/, run as docs/guides/examples.md says, against the demo."""

import base64
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import unittest
import urllib.error
import urllib.request
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from standardwebhooks.webhooks import Webhook

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
BINARY = Path(os.environ.get("LINEAGE_BINARY", ROOT / "target/debug/lineage"))
SYNC = [sys.executable, EXAMPLES / "catalog_sync.py"]
WRITES = [
    'assetRename(name: "warehouse.staging.order_lines", to: "warehouse.staging.lines")',
    'assetRename(name: "warehouse.mart.revenue_backup", to: "warehouse.mart.doomed")',
    'assetDelete(name: "warehouse.mart.doomed")',
    'assetUpsert(input: {name: "a.a.first", columns: [{name: "x"}]})',
    'edgeAdd(from: "a.a.first", to: "warehouse.mart.customers", reason: "test")',
    'assetUpsert(input: {name: "warehouse.mart.customers", owners: ["team-new"], description: "New"})',
    'assetAliasAdd(name: "shop.public.orders", alias: "a.a.first")',
    'assetDelete(name: "warehouse.raw.order_items")',
    'assetRename(name: "warehouse.mart.product_sales", to: "z.z.last")',
    'assetUpsert(input: {name: "z.z.last", columns: [{name: "added", dataType: "int"}]})',
]


class Examples(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "lineage").symlink_to(BINARY)
        demo = (ROOT / "fixtures/demo/lineage.toml").read_text()
        (self.folder / "demo.toml").write_text(demo + '[webhooks]\nallow_private = ["127.0.0.1"]\n')
        self.env = {**os.environ, "PATH": f"{self.folder}:{os.environ['PATH']}", "LINEAGE_LOG": "warn"}
        server = self.start("lineage", "serve", "--demo", "--config", "demo.toml", "--listen", "127.0.0.1:0")
        url = server.stdout.readline().split()[-1]
        self.env |= {"LINEAGE_TOKEN": self.output("lineage", "token", "--admin").strip(), "LINEAGE_URL": url}

    def start(self, *command, **env):
        process = subprocess.Popen(command, cwd=self.folder, env=self.env | env, stdout=subprocess.PIPE, text=True)
        self.enterContext(process)
        self.addCleanup(process.terminate)
        return process

    def output(self, *command, status=0, input="", **env):
        options = {"cwd": self.folder, "env": self.env | env, "input": input, "timeout": 120}
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout

    def write(self, mutation):
        document = f"mutation {{ {mutation} {{ userErrors {{ message }} }} }}"
        answer = self.output("lineage", "query", "--demo", input=document)
        self.assertNotIn("message", answer)

    def copied(self, file):
        self.output(*SYNC, file, PAGE="4")
        with closing(sqlite3.connect(self.folder / file)) as db:
            return {row[1]: row for row in db.execute("SELECT * FROM assets")}

    def test_the_frontend_queries_pages_writes_and_hears(self):
        lines = dict(
            line.split(": ", 1) for line in self.output("node", EXAMPLES / "frontend/dist/main.js").splitlines()
        )
        self.assertIn("warehouse.staging.order_lines", lines["Sources"])
        paged, total = map(int, lines["Paged"].split(" of "))
        self.assertEqual(paged, total)
        self.assertGreater(total, 10)
        self.assertRegex(lines["Cached"], "^Reviewed at")
        self.assertRegex(lines["Heard"], "daily_revenue.*description|description.*daily_revenue")

    def test_a_synced_copy_equals_a_fresh_one(self):
        before = self.copied("before.db")
        during = self.start(*SYNC, "during.db", "--follow", PAGE="1")
        for mutation in WRITES:
            self.write(mutation)
        during.kill()
        during.wait()
        fresh = self.copied("fresh.db")
        self.assertEqual(fresh.keys() - before.keys(), {"warehouse.staging.lines", "z.z.last"})
        self.assertEqual(self.copied("before.db"), fresh)
        self.assertEqual(self.copied("during.db"), fresh)

    def test_the_consumer_takes_signed_messages_once(self):
        secret = "whsec_" + base64.b64encode(bytes(range(32))).decode()
        consumer = self.start(sys.executable, EXAMPLES / "notifications.py", "0", WEBHOOK_SECRET=secret)
        url = consumer.stdout.readline().split()[-1]
        self.write(f"""webhookUpsert(input: {{
            name: "finance", url: "{url}", secret: "{secret}", after: "0", viewer: {{subject: "bot", admin: true}},
            filter: {{upstreamOfOwner: "team-finance", kinds: [RUN_FAILED]}}}})""")
        self.assertRegex(consumer.stdout.readline(), "order_items failed; at risk: .*superset.dashboard.revenue")

        def post(summary, key):
            body, now = json.dumps({"data": {"summary": summary, "affectedAssets": []}}), datetime.now(UTC)
            signature = Webhook(key).sign(summary, now, body)
            headers = {"webhook-id": summary, "webhook-timestamp": int(now.timestamp()), "webhook-signature": signature}
            urllib.request.urlopen(urllib.request.Request(url, body.encode(), headers)).close()

        with self.assertRaisesRegex(urllib.error.HTTPError, "401"):
            post("unsigned", "whsec_" + base64.b64encode(bytes(32)).decode())
        for summary in ["repeated", "repeated", "last"]:
            post(summary, secret)
        self.assertEqual([consumer.stdout.readline().split(";")[0] for _ in range(2)], ["repeated", "last"])

    def test_the_governance_report_fails_until_the_violation_is_accepted(self):
        script = EXAMPLES / "governance.sh"
        sections = self.output(script, status=1).split("\n## ")[1:]
        expected = ["win-back-list", "customers.email", "raw.order_items", "revenue_backup", "daily_revenue"]
        for section, name in zip(sections, expected, strict=True):
            self.assertIn(name, section)
        self.write('classificationOverride(column: "superset.chart.win-back-list", class: "pii", reason: "masked")')
        self.output(script, status=0)
        self.output(script, status=2, LINEAGE_TOKEN="expired")


if __name__ == "__main__":
    unittest.main()
