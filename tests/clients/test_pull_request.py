"""deploy/pull_request.py against the real binary, and a stand-in for the comments of GitHub and GitLab."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlparse

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("LINEAGE_BINARY", ROOT / "target/debug/lineage")).resolve()
HOSTS = {
    "github": ("/repos/o/r/issues/7/comments", "PATCH /repos/o/r/issues/comments/120"),
    "gitlab": ("/projects/3/merge_requests/7/notes", "PUT /projects/3/merge_requests/7/notes/120"),
}


class Comments(BaseHTTPRequestHandler):
    def answer(self):
        url, comments = urlparse(self.path), self.server.comments
        reply = {}
        if self.command == "GET":
            page = int(parse_qs(url.query)["page"][0])
            reply = [{"id": at, "body": body} for at, body in enumerate(comments)][(page - 1) * 100 : page * 100]
        else:
            self.server.writes.append(f"{self.command} {url.path} {self.headers['Authorization']}")
            at = len(comments) if self.command == "POST" else int(url.path.rsplit("/", 1)[1])
            comments[at : at + 1] = [json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PUT = do_PATCH = answer

    def log_message(self, *_):
        pass


class PullRequest(unittest.TestCase):
    def test_one_comment_follows_the_commits(self):
        for host, (post, edit) in HOSTS.items():
            with (
                self.subTest(host),
                tempfile.TemporaryDirectory() as folder,
                HTTPServer(("127.0.0.1", 0), Comments) as server,
            ):
                server.comments, server.writes = ["> <!-- lineage check . --> quoted"] * 120, []
                threading.Thread(target=server.serve_forever, daemon=True).start()
                api = f"http://127.0.0.1:{server.server_port}"
                Path(folder, "event").write_text('{"pull_request": {"number": 7}}')
                env = {
                    "github": {
                        "GITHUB_ACTIONS": "true",
                        "GITHUB_TOKEN": "t",
                        "GITHUB_API_URL": api,
                        "GITHUB_REPOSITORY": "o/r",
                        "GITHUB_EVENT_PATH": f"{folder}/event",
                    },
                    "gitlab": {
                        "GITLAB_TOKEN": "t",
                        "CI_API_V4_URL": api,
                        "CI_MERGE_REQUEST_PROJECT_ID": "3",
                        "CI_MERGE_REQUEST_IID": "7",
                    },
                }[host] | {"BASE": "HEAD", "LINEAGE_URL": "", "PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
                Path(folder, "v.sql").write_text("create view d.s.v as select a from d.s.t")
                Path(folder, "t.sql").write_text("create table d.s.t (a int, b int)")
                subprocess.run(
                    "git init && git add . && git -c user.name=t -c user.email=t@example.com commit -m base",
                    shell=True,
                    cwd=folder,
                    check=True,
                    capture_output=True,
                )
                for columns, status, headline in [
                    ("b int", 1, "BREAKING"),
                    ("a int", 0, "SAFE"),
                    (")(", 2, "could not run"),
                ]:
                    Path(folder, "t.sql").write_text(f"create table d.s.t ({columns})" if status != 2 else "selec oops")
                    done = subprocess.run(
                        [sys.executable, ROOT / "deploy/pull_request.py"],
                        cwd=folder,
                        env=env,
                        capture_output=True,
                        text=True,
                        check=False,
                    )
                    self.assertEqual(done.returncode, status, done.stderr)
                    self.assertEqual(server.comments[-1].splitlines()[1], f"## Lineage check: {headline}")
                    self.assertEqual("::error file=v.sql,line=1," in done.stdout, host == "github" and status == 1)
                self.assertEqual(server.writes, [f"{write} Bearer t" for write in (f"POST {post}", edit, edit)])
                server.shutdown()


if __name__ == "__main__":
    unittest.main()
