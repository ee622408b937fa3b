"""The binary under test, and how to tell that it went wrong."""
import os
import re
import signal

BINARY = os.path.abspath(os.environ.get("TOLLGATE", "build/tollgate"))
CRASHES = {-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGBUS, -signal.SIGFPE, -signal.SIGILL, -signal.SIGTRAP}
REPORT = re.compile(r"^.*(?:(?:ERROR|WARNING): \w+Sanitizer|:\d+: runtime error: |: Assertion `.*' failed)", re.M)


def is_sanitized(path):
    with open(path, "rb") as binary:
        return bool(re.search(rb"__[at]san_init", binary.read(1 << 20)))  # the dynamic symbols come early


SANITIZED = os.path.exists(BINARY) and is_sanitized(BINARY)


def assert_sound(log, *statuses):
    """Fails if the log holds a sanitizer's report, or if an exit status is that of a crash."""
    report = REPORT.search(log)
    assert not report, f"tollgate reported a fault:\n{log[report.start():][:6000]}"
    for status in CRASHES.intersection(statuses):
        raise AssertionError(f"tollgate died of {signal.Signals(-status).name}:\n{log[-2000:]}")
