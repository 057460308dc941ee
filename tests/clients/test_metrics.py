"""Prometheus' own parser against the real binary's /metrics, and against the names in the docs."""

import re
import subprocess
import tempfile
import unittest
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).resolve().parents[2]


def scrape():
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    command = [ROOT / "target/debug/lineage", "serve", "--no-auth", "--listen", "127.0.0.1:0"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server,
    ):
        try:
            url = server.stdout.readline().split()[-1]
            for document in ["%7Brevision%7D", "%7Bnothing%7D"]:
                opener.open(f"{url}/graphql?query={document}").close()
            with opener.open(f"{url}/metrics") as reply:
                return reply.headers["content-type"], reply.read().decode()
        finally:
            server.terminate()


class Metrics(unittest.TestCase):
    def test_they_parse_and_are_documented(self):
        media_type, text = scrape()
        self.assertEqual(media_type, "text/plain; version=0.0.4")
        families = {family.name: family for family in text_string_to_metric_families(text)}
        for family in families.values():
            self.assertNotEqual(family.type, "unknown", family.name)
            self.assertTrue(family.documentation, family.name)

        samples = families["lineage_http_request_duration_seconds"].samples
        buckets = [sample.value for sample in samples if "le" in sample.labels]
        self.assertEqual((buckets, buckets[-1]), (sorted(buckets), 2))

        served = set(re.findall(r"^# TYPE (lineage_\w+)", text, re.MULTILINE))
        documented = set(re.findall(r"`(lineage_\w+)[`{]", (ROOT / "docs/guides/monitoring.md").read_text()))
        self.assertEqual(served, documented)


if __name__ == "__main__":
    unittest.main()
