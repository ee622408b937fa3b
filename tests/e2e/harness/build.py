"""The binary under test, and how to tell that it went wrong."""
import contextlib
import fcntl
import glob
import os
import re
import shutil
import signal
import subprocess

BINARY = os.path.abspath(os.environ.get("TOLLGATE", "build/tollgate"))
CRASHES = {-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGBUS, -signal.SIGFPE, -signal.SIGILL, -signal.SIGTRAP}
REPORT = re.compile(r"^.*(?:(?:ERROR|WARNING): \w+Sanitizer|:\d+: runtime error: |: Assertion `.*' failed)", re.M)


def is_sanitized(path):
    with open(path, "rb") as binary:
        return bool(re.search(rb"__[at]san_init", binary.read(1 << 20)))  # the dynamic symbols come early


SANITIZED = os.path.exists(BINARY) and is_sanitized(BINARY)


def borrow_compiled_rules(directory):
    """Compiling the default rules costs more than most tests do, so each binary does it once for all of them."""
    shelf = f"{BINARY}-rules"
    with contextlib.suppress(PermissionError), open(f"{shelf}.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.path.exists(shelf) or os.path.getmtime(shelf) < os.path.getmtime(BINARY):
            subprocess.run([BINARY, "init", "--dir", directory], check=True, stdout=subprocess.DEVNULL)
            shutil.rmtree(shelf, ignore_errors=True)
            os.mkdir(shelf)
            for path in glob.glob(f"{directory}/*.cache"):
                shutil.copy(path, shelf)
        for name in os.listdir(shelf):
            shutil.copy(f"{shelf}/{name}", directory)


def assert_sound(log, *statuses):
    """Fails if the log holds a sanitizer's report, or if an exit status is that of a crash."""
    report = REPORT.search(log)
    assert not report, f"tollgate reported a fault:\n{log[report.start():][:6000]}"
    for status in CRASHES.intersection(statuses):
        raise AssertionError(f"tollgate died of {signal.Signals(-status).name}:\n{log[-2000:]}")
