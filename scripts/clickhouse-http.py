#!/usr/bin/env python3
"""Usage: clickhouse-http DIRECTORY PORT

Serves the ClickHouse engine on loopback, one statement at a time, for the
releases whose library can't listen by itself. Only the transport is ours.
"""

import re
import sys
import tempfile
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import _chdb

engine = _chdb.connect(sys.argv[1])
SETTINGS: set[str] = set(engine.query("SELECT name FROM system.settings", "TSV").bytes().decode().split())


def run(statement: str, output: str = "TSV") -> bytes:
    return engine.query(statement, output).bytes()


def answer(parameters: dict[str, str], content_type: str, body: bytes) -> bytes:
    """Runs one request. The rows that come with it reach the engine in a file."""
    with tempfile.NamedTemporaryFile(dir=sys.argv[1]) as rows:
        if content_type.startswith("multipart/"):
            form = message_from_bytes(f"Content-Type: {content_type}\n\n".encode() + body, policy=policy.HTTP)
            query, block = (part.get_payload(decode=True) for part in form.iter_parts())
            statement = re.sub(r"\b_data\b", f"(SELECT * FROM file('{rows.name}', Native))", query.decode())
        else:
            query, inserts, block = body.partition(b" FORMAT Native\n")
            statement = query.decode() + (f" FROM INFILE '{rows.name}' FORMAT Native" if inserts else "")
        statement = statement.removesuffix(" SYNC")  # the library never finishes a drop in the background
        rows.write(block)
        rows.flush()
        settings = sorted(SETTINGS & parameters.keys())
        try:
            for name in settings:
                run(f"SET {name} = '{parameters[name]}'")
            return run(statement, parameters.get("default_format", "TSV"))
        finally:
            for name in settings:
                run(f"SET {name} = DEFAULT")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            status, output = 200, answer(dict(parse_qsl(urlsplit(self.path).query)), self.headers.get("Content-Type", ""), body)
        except RuntimeError as refusal:
            status, output = 500, str(refusal).encode()
        self.send_response(status)
        self.send_header("X-ClickHouse-Summary", "{}")
        self.send_header("Content-Length", str(len(output)))
        self.end_headers()
        self.wfile.write(output)


HTTPServer.request_queue_size = 64
HTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
