"""The shop's checkout service: `python server.py PORT`, with DATABASE_URL set."""

import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg
from basket import price_basket
from prometheus_client import Counter, Histogram, generate_latest

REQUESTS = Counter("http_requests", "Requests served.", ["code"])
SECONDS = Histogram("http_request_duration_seconds", "Time to serve a request.")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/metrics":
            return self.answer(200, generate_latest())
        if not (buyer := self.path.removeprefix("/checkout/")).isdecimal():
            return self.answer(404, b"")
        began = time.perf_counter()
        try:
            status, body = 200, {"total": price_basket(database, int(buyer))}
        except psycopg.Error as error:
            print(f"ERROR checkout failed: {error}", flush=True)
            status, body = 500, {}
        SECONDS.observe(time.perf_counter() - began)
        REQUESTS.labels(status).inc()
        return self.answer(status, json.dumps(body).encode())

    def answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


if __name__ == "__main__":
    database = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
