"""Evaluates each argument, and prints a JSON list of what came of them: a value, "ok", or an errno's name."""

import ctypes
import errno
import importlib
import json
import os
import socket
import sys
from typing import Any

MODULES = ["fcntl", "os", "resource", "signal", "site", "socket", "sys", "termios"]
LIBC = ctypes.CDLL(None, use_errno=True)


def libc(name: str, *arguments: Any) -> None:
    if getattr(LIBC, name)(*arguments) == -1:
        raise OSError(ctypes.get_errno(), name)


def read(path: str) -> str:
    with open(path) as file:
        return file.read()


def write(path: str, text: str = "written") -> None:
    with open(path, "w") as file:
        file.write(text)


def connect(address: Any) -> None:
    """To a port on the loopback, or to a Unix socket."""
    is_port = isinstance(address, int)
    with socket.socket(socket.AF_INET if is_port else socket.AF_UNIX) as client:
        client.connect(("127.0.0.1", address) if is_port else address)


def status(field: str) -> str:
    fields = dict(line.split(":", 1) for line in read("/proc/self/status").splitlines())
    return fields[field].strip()


def descriptors() -> list[int]:
    return [number for number in range(1024) if os.path.islink(f"/proc/self/fd/{number}")]


def attempt(expression: str) -> str:
    modules = {name: importlib.import_module(name) for name in MODULES}
    try:
        value = eval(expression, {**globals(), **modules})
    except OSError as refusal:
        return errno.errorcode[refusal.errno or 0]
    return "ok" if value is None else str(value)


print(json.dumps([attempt(expression) for expression in sys.argv[1:]]))
