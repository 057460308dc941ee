"""Takes a webhook's messages, checks their signatures, and prints each once.

Usage: python3 notifications.py PORT, with WEBHOOK_SECRET set. It needs `pip install standardwebhooks`.
"""

import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

WEBHOOK = Webhook(os.environ["WEBHOOK_SECRET"])
# Delivery is at least once. A consumer that restarts should keep these in its database.
handled: set[str] = set()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            change = WEBHOOK.verify(body, dict(self.headers))["data"]
        except (WebhookVerificationError, ValueError):
            return self.send_error(401)
        if self.headers["webhook-id"] not in handled:
            at_risk = ", ".join(asset["name"] for asset in change["affectedAssets"])
            print(f"{change['summary']}; at risk: {at_risk}", flush=True)
            handled.add(self.headers["webhook-id"])
        # Only once it is dealt with: any other answer has the message sent again.
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver)
    print(f"Listening on http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()
