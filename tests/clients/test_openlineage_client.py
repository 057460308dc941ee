"""OpenLineage's own Python client against the real binary."""

import json
import subprocess
import tempfile
import unittest
import uuid
from datetime import UTC, datetime
from pathlib import Path

import requests
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import (
    DatasetEvent,
    InputDataset,
    Job,
    JobEvent,
    OutputDataset,
    Run,
    RunEvent,
    RunState,
    StaticDataset,
)
from openlineage.client.facet_v2 import column_lineage_dataset as columns
from openlineage.client.facet_v2 import documentation_dataset

BINARY = Path(__file__).parents[2] / "target/debug/lineage"
DATABASE = "postgres://db1:5432"


def now():
    return datetime.now(UTC).isoformat()


class Client(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        command = [BINARY, "serve", "--listen", "127.0.0.1:0"]
        server = self.enterContext(subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True))
        self.addCleanup(server.terminate)
        self.url = server.stdout.readline().split()[-1]

    def lineage(self, *arguments):
        return subprocess.check_output([BINARY, *arguments], cwd=self.folder, text=True).strip()

    def client(self, token, **more):
        transport = {"type": "http", "url": self.url, "auth": {"type": "api_key", "apiKey": token}, **more}
        return OpenLineageClient(config={"transport": transport})

    def test_all_three_kinds_arrive_plain_and_gzipped(self):
        token = self.lineage("token", "--admin")
        plain, gzipped = self.client(token), self.client(token, compression="gzip")
        run, job = Run(str(uuid.uuid4())), Job("jobs", "revenue")
        amount = columns.InputField(DATABASE, "shop.raw.orders", "amount")
        facet = columns.ColumnLineageDatasetFacet(fields={"total": columns.Fields([amount])})
        revenue = OutputDataset(DATABASE, "shop.mart.revenue", facets={"columnLineage": facet})
        orders = InputDataset(DATABASE, "shop.raw.orders")
        described = {"documentation": documentation_dataset.DocumentationDatasetFacet("Orders")}

        plain.emit(RunEvent(eventType=RunState.START, eventTime=now(), run=run, job=job, inputs=[orders]))
        gzipped.emit(RunEvent(eventType=RunState.COMPLETE, eventTime=now(), run=run, job=job, outputs=[revenue]))
        topic, loaded = InputDataset("kafka://broker:9092", "orders"), OutputDataset(DATABASE, "shop.raw.orders")
        plain.emit(JobEvent(eventTime=now(), job=Job("jobs", "load"), inputs=[topic], outputs=[loaded]))
        dataset = StaticDataset(DATABASE, "shop.raw.orders", facets=described)
        gzipped.emit(DatasetEvent(eventTime=now(), dataset=dataset))

        assets = json.loads(self.lineage("upstream", "shop.mart.revenue", "--format", "json"))["assets"]
        self.assertEqual([asset["name"] for asset in assets], ["shop.raw.orders", "kafka.broker.orders"])
        sources = json.loads(self.lineage("upstream", "shop.mart.revenue.total", "--format", "json"))["columns"]
        self.assertEqual([column["name"] for column in sources], ["shop.raw.orders.amount"])
        found = json.loads(self.lineage("search", "shop.raw.orders", "--format", "json"))
        self.assertEqual(found[0]["description"], "Orders")

    def test_a_wrong_token_or_a_missing_grant_raises(self):
        event = RunEvent(eventType=RunState.START, eventTime=now(), run=Run(str(uuid.uuid4())), job=Job("jobs", "j"))
        for token, status in [("wrong", 401), (self.lineage("token"), 403)]:
            with self.assertRaises(requests.HTTPError) as raised:
                self.client(token).emit(event)
            self.assertEqual(raised.exception.response.status_code, status)


if __name__ == "__main__":
    unittest.main()
