# System V memory and semaphores, and POSIX message queues, as databases use them.
import ctypes
import os

libc = ctypes.CDLL(None, use_errno=True)
libc.shmat.restype = ctypes.c_void_p
segment = libc.shmget(0, 1 << 20, 0o600)
assert segment >= 0
address = libc.shmat(segment, None, 0)
if os.fork() == 0:
    ctypes.memmove(address, b"shared", 6)
    os._exit(0)
os.wait()
assert ctypes.string_at(address, 6) == b"shared"
assert libc.semget(0, 16, 0o600) >= 0
assert libc.msgget(0, 0o600) >= 0
queue = ctypes.CDLL("librt.so.1", use_errno=True).mq_open(b"/queue", os.O_CREAT | os.O_RDWR, 0o600, None)
assert queue >= 0, os.strerror(ctypes.get_errno())
print("ok")
