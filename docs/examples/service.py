"""An HTTP service that takes forwarded events. Usage: FORWARD_SECRET=whsec_... service.py"""

import json
import os
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError


def take(body: bytes, headers: dict[str, str]) -> None:
    event = Webhook(os.environ["FORWARD_SECRET"]).verify(body, headers)
    results = event["data"].get("results", {})
    if results.get("urlsTruncated"):
        raise RuntimeError("there are more parts than links: read them from the bucket")
    for link in results.get("urls", []):
        with urllib.request.urlopen(link, timeout=60) as file:
            for line in file:
                row = json.loads(line)
                # An event can come twice, so store each row under a key of its own.
                print(headers["webhook-id"], row["index"], repr(row["url"]), row["ok"], flush=True)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(min(int(self.headers["Content-Length"]), 1 << 20))
        try:
            take(body, {name.lower(): value for name, value in self.headers.items()})
            self.send_response(204)
        except WebhookVerificationError:
            self.send_response(401)
        self.end_headers()


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", 5678), Handler).serve_forever()
