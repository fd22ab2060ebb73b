# A child gets a controlling terminal of its own, where Ctrl-Z stops its job and Ctrl-C ends it.
import os
import pty
import signal
import termios

shell, terminal = pty.fork()
if shell == 0:
    assert os.ttyname(0).startswith("/dev/pts/")
    assert termios.tcgetattr(os.open("/dev/tty", os.O_RDWR))
    job = os.fork()
    if job == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        os.setpgid(0, 0)
        os.tcsetpgrp(0, os.getpid())
        os.write(1, b"R")
        while True:
            signal.pause()
    assert os.WSTOPSIG(os.waitpid(job, os.WUNTRACED)[1]) == signal.SIGTSTP
    os.killpg(job, signal.SIGCONT)
    os.write(1, b"S")
    os._exit(os.WTERMSIG(os.waitpid(job, 0)[1]))

for cue, key in ((b"R", b"\x1a"), (b"S", b"\x03")):
    while os.read(terminal, 1) != cue:
        pass
    os.write(terminal, key)
assert os.waitstatus_to_exitcode(os.waitpid(shell, 0)[1]) == signal.SIGINT
print("ok")
