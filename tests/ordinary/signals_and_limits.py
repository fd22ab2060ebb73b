# Timers, signals to a group, and limits and priority set on a child.
import os
import resource
import signal
import subprocess

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
signal.setitimer(signal.ITIMER_REAL, 0.01)
assert signal.sigwait([signal.SIGALRM]) == signal.SIGALRM

child = subprocess.Popen(["sleep", "100"], start_new_session=True)
resource.prlimit(child.pid, resource.RLIMIT_NOFILE, (64, 64))
os.setpriority(os.PRIO_PROCESS, child.pid, 19)
os.killpg(child.pid, signal.SIGTERM)
assert child.wait() == -signal.SIGTERM

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
print("ok")
