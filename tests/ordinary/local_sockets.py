# Unix sockets by path and by abstract name, IPv4 and IPv6 loopback, datagrams, and passing a descriptor.
import os
import socket

addresses = [
    (socket.AF_UNIX, "here.sock"),
    (socket.AF_UNIX, "/tmp/there.sock"),
    (socket.AF_UNIX, "\0abstract"),
    (socket.AF_INET, ("127.0.0.2", 0)),
]
if os.path.exists("/proc/net/if_inet6"):
    addresses.append((socket.AF_INET6, ("::1", 0)))
for family, address in addresses:
    with socket.create_server(address, family=family) as server, socket.socket(family) as client:
        client.connect(server.getsockname())
        client.sendall(b"stream")
        assert server.accept()[0].recv(6) == b"stream"

with socket.socket(type=socket.SOCK_DGRAM) as datagrams:
    datagrams.bind((socket.gethostbyname(socket.gethostname()), 0))
    datagrams.sendto(b"datagram", datagrams.getsockname())
    assert datagrams.recv(8) == b"datagram"

left, right = socket.socketpair()
reader, writer = os.pipe()
socket.send_fds(left, [b"."], [writer])
os.write(socket.recv_fds(right, 1, 1)[1][0], b"passed")
assert os.read(reader, 6) == b"passed"
print("ok")
