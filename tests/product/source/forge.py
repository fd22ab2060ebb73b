"""Serves the repositories in the working folder over https, and prints its address.

/private/... asks for a login, /moved/X redirects to /X, /away/PORT/X to /X on that loopback port,
/endless/... lists refs without end, and /silent/... never answers. Each path is added to the file `requests`.
"""

import contextlib
import os
import ssl
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Forge(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        with open("requests", "a") as log:
            print(path, file=log)
        if path.startswith("/private/"):
            self.reply(401, ['WWW-Authenticate: Basic realm="forge"'], b"")
        elif path.startswith("/moved/"):
            self.reply(301, ["Location: " + self.path[len("/moved") :]], b"")
        elif path.startswith("/away/"):
            self.reply(302, ["Location: https://127.0.0.1:" + self.path[len("/away/") :]], b"")
        elif path.startswith("/endless/"):
            self.list_refs_without_end()
        elif path.startswith("/silent/"):
            self.rfile.read()
        else:
            self.ask_git(path, query)

    def do_POST(self) -> None:
        self.do_GET()

    def list_refs_without_end(self) -> None:
        self.send_response_only(200)
        self.send_header("Content-Type", "application/x-git-upload-pack-advertisement")
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(b"001e# service=git-upload-pack\n0000")
            while True:
                self.wfile.write((b"003d" + b"1" * 40 + b" refs/heads/main\n") * 1000)

    def ask_git(self, path: str, query: str) -> None:
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": os.getcwd(),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        sent = self.rfile.read(int(self.headers.get("Content-Length", "0")))
        git = subprocess.run(["git", "http-backend"], input=sent, env=environment, capture_output=True, check=False)
        head, _, body = git.stdout.partition(b"\r\n\r\n")
        self.reply(200, head.decode().splitlines(), body)

    def reply(self, status: int, headers: list[str], body: bytes) -> None:
        self.send_response_only(status)
        for header in [*headers, f"Content-Length: {len(body)}"]:
            self.send_header(*header.split(": ", 1))
        self.end_headers()
        self.wfile.write(body)


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("certificate.pem", "key.pem")
server = ThreadingHTTPServer(("127.0.0.1", 0), Forge)
server.socket = context.wrap_socket(server.socket, server_side=True)
print(f"127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
