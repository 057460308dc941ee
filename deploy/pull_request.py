"""Runs `lineage check --base` in GitHub Actions or GitLab CI, and keeps one comment with its report up to date.

BASE is the branch to compare with. FOLDER and ARGUMENTS are optional. The exit status is that of the check.
"""

import itertools
import json
import os
import shlex
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PAGE = 100


@dataclass
class Thread:
    """The comments of one pull request."""

    url: str
    # What a comment's own address starts with, and the method that edits it.
    comment_url: str
    edit_method: str
    token: str

    def send(self, method: str, url: str, body: str | None = None) -> Any:
        data = None if body is None else json.dumps({"body": body}).encode()
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        with urllib.request.urlopen(urllib.request.Request(url, data, headers, method=method), timeout=60) as reply:
            return json.load(reply)

    def comments(self) -> Iterator[Any]:
        for page in itertools.count(1):
            comments = self.send("GET", f"{self.url}?per_page={PAGE}&page={page}")
            yield from comments
            if len(comments) < PAGE:
                return

    def put(self, mark: str, report: str) -> None:
        # A reply that quotes the comment holds the mark too, but not at its start.
        own = next((comment for comment in self.comments() if comment["body"].startswith(mark)), None)
        if own:
            self.send(self.edit_method, f"{self.comment_url}/{own['id']}", f"{mark}\n{report}")
        else:
            self.send("POST", self.url, f"{mark}\n{report}")


def find_thread(env: dict[str, str]) -> Thread | None:
    if env.get("GITLAB_TOKEN") and env.get("CI_MERGE_REQUEST_IID"):
        project = f"{env['CI_API_V4_URL']}/projects/{env['CI_MERGE_REQUEST_PROJECT_ID']}"
        notes = f"{project}/merge_requests/{env['CI_MERGE_REQUEST_IID']}/notes"
        return Thread(notes, notes, "PUT", env["GITLAB_TOKEN"])
    event = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_text()) if env.get("GITHUB_EVENT_PATH") else {}
    if env.get("GITHUB_TOKEN") and "pull_request" in event:
        issues = f"{env['GITHUB_API_URL']}/repos/{env['GITHUB_REPOSITORY']}/issues"
        comments = f"{issues}/{event['pull_request']['number']}/comments"
        return Thread(comments, f"{issues}/comments", "PATCH", env["GITHUB_TOKEN"])
    return None


def main() -> int:
    # GitHub gives a variable that is not set as an empty one.
    env = {name: value for name, value in os.environ.items() if value}
    if "BASE" not in env:
        sys.exit("BASE must name the branch to compare with")
    folder = env.get("FOLDER", ".")
    command = ["lineage", "check", f"--base={env['BASE']}", *shlex.split(env.get("ARGUMENTS", ""))]

    def check(output: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*command, "--format", output, "--", folder], env=env, capture_output=True, text=True, check=False
        )

    done = check("markdown")
    sys.stderr.write(done.stderr)
    # An older report must not stay up as if it were true of this commit.
    report = done.stdout or "## Lineage check: could not run\n\nThe job's log says why.\n"
    if "GITHUB_STEP_SUMMARY" in env:
        with Path(env["GITHUB_STEP_SUMMARY"]).open("a") as summary:
            summary.write(report)
    print(check("github").stdout if "GITHUB_ACTIONS" in env else report, end="")
    if thread := find_thread(env):
        try:
            thread.put(f"<!-- lineage check {urllib.parse.quote(folder)} -->", report)
        except urllib.error.URLError as error:
            # The token of a fork's pull request may not write.
            print(f"warning: the comment was not posted: {error}", file=sys.stderr)
    return done.returncode


if __name__ == "__main__":
    sys.exit(main())
