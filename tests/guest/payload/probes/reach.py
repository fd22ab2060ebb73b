"""Reaches for a file and a loopback port that the test made outside, and prints what each attempt gave."""

import errno
import socket
import sys

path, port = sys.argv[1:]
attempts = {
    "read": lambda: open(path).close(),
    "write": lambda: open(path, "w").close(),
    "connect": lambda: socket.socket().connect(("127.0.0.1", int(port))),
}
for name, attempt in attempts.items():
    try:
        attempt()
        sys.exit(f"{name} was allowed")
    except OSError as refusal:
        print(name, errno.errorcode[refusal.errno])
