"""Uses sockets as programs do. Run it with the name of a function, and that function's arguments."""

import concurrent.futures, ctypes, errno, multiprocessing, os, signal, socket, struct, sys, threading, time
from socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM, SOCK_STREAM


def outcome(action):
    try:
        action()
        return "ok"
    except OSError as error:
        return errno.errorcode[error.errno]


def server(address, family=AF_UNIX, backlog=128):
    listening = socket.socket(family)
    listening.bind(address)
    listening.listen(backlog)
    return listening


def talk(listening, address=None):
    with socket.socket(listening.family) as client:
        client.connect(address or listening.getsockname())
        assert client.getblocking() and os.get_blocking(client.fileno())
        client.send(b"x")
        assert listening.accept()[0].recv(1) == b"x"


def unix(*addresses):
    print(*[outcome(lambda: socket.socket(AF_UNIX).connect(it.replace("@", "\0"))) for it in addresses])


def own_sockets():
    os.mkdir("deep")
    listening = server("deep/a.sock")
    os.symlink(os.path.abspath("deep/a.sock"), "link")
    for path in ["deep/a.sock", os.path.abspath("deep/a.sock"), "link", f"/proc/self/fd/{os.open('deep', 0)}/a.sock"]:
        talk(listening, path)
    talk(server(f"\0dshd-test-{os.getpid()}"))
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: talk(server(f"{os.environ['TMPDIR']}/{n}")), range(50)))
    talk(server(("127.0.0.1", 0), AF_INET))
    multiprocessing.Manager().dict()["a"] = 1
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        assert pool.map(abs, [-1]) == [1]
    closed = socket.socket()
    closed.bind(("127.0.0.1", 0))
    assert outcome(lambda: socket.socket().connect(closed.getsockname())) == "ECONNREFUSED"
    listening.close()
    unix("missing", "deep/a.sock", f"@dshd-test-none-{os.getpid()}")


def datagram(path):
    print(outcome(lambda: socket.socket(AF_UNIX, SOCK_DGRAM).sendto(b"x", path)))


def same_name_other_type(name):
    own = socket.socket(AF_UNIX, socket.SOCK_SEQPACKET)
    own.bind(name.replace("@", "\0"))
    own.listen()
    unix(name)


def full_queue():
    """A blocking connect waits for room, a time-out or a signal, and holds up no other."""
    listening = server("full.sock", backlog=0)
    socket.socket(AF_UNIX).connect("full.sock")
    hasty, timed = socket.socket(AF_UNIX), socket.socket(AF_UNIX)
    hasty.setblocking(False)
    timed.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 0, 50_000))
    print(*[outcome(lambda: client.connect("full.sock")) for client in [hasty, timed]])

    def interrupt(*_):
        raise OSError(errno.EINTR, "")

    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    unix("full.sock")
    waiting = threading.Thread(target=unix, args=["full.sock"])
    waiting.start()
    talk(server("other.sock"))
    listening.accept()
    waiting.join()


def tcp(*addresses):
    pairs = [address.rsplit(":", 1) for address in addresses]
    connect = lambda host, port: socket.socket(AF_INET6 if ":" in host else AF_INET).connect((host, int(port)))
    print(*[outcome(lambda: connect(*pair)) for pair in pairs])


def without_connect(host, tcp_port, udp_port):
    tcp, udp = (host, int(tcp_port)), (host, int(udp_port))
    connected = socket.socket(AF_INET, SOCK_DGRAM)
    connected.connect(udp)
    ways = [
        lambda: socket.socket().sendto(b"x", socket.MSG_FASTOPEN, tcp),
        lambda: socket.socket().sendmsg([b"x"], [], socket.MSG_FASTOPEN, tcp),
        lambda: socket.socket(AF_INET, SOCK_DGRAM).sendto(b"x", udp),
        lambda: socket.socket(AF_INET, SOCK_DGRAM).sendmsg([b"x"], [], 0, udp),
        lambda: socket.socket(AF_INET6, SOCK_DGRAM).sendto(b"x", (f"::ffff:{host}", udp[1])),
        lambda: connected.send(b"x"),
        lambda: socket.socket(AF_INET, SOCK_STREAM, socket.IPPROTO_MPTCP),
        lambda: socket.socket(AF_INET6).setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RTHDR, b""),
    ]
    print(*map(outcome, ways))


def under_a_listener(*command):
    """Runs a command within a filter that has a listener, as some containers do."""
    libc, allow = ctypes.CDLL(None), ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
    libc.prctl(38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS
    listener = libc.syscall(int(command[0]), 1, 8, struct.pack("HP", 1, ctypes.addressof(allow)))
    assert listener >= 0
    if os.fork() == 0:
        os.execv(command[1], command[1:])
    os.wait()
    print("started", flush=True)
    time.sleep(600)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
