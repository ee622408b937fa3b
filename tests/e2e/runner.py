"""Runs a folder's unittest tests side by side, each in a process of its own.

Usage: runner.py FOLDER [PATTERN]...     A pattern is any part of module.Class.test_name. $JOBS is how many run at once.
"""
import contextlib
import json
import os
import signal
import sys
import tempfile
import time
import unittest

# The tests mostly wait, but with more than this they would start to miss their deadlines.
JOBS = int(os.environ.get("JOBS") or min(3 * len(os.sched_getaffinity(0)), 12))
MOST_SECONDS = 420
SLOW_SECONDS = 10


def flatten(suite):
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def marked(test, mark):
    return hasattr(test, mark) or hasattr(getattr(test, test._testMethodName), mark)


def job_name(test):
    """Tests that share a fixture stay together."""
    kind = type(test)
    if hasattr(sys.modules[kind.__module__], "setUpModule"):
        return kind.__module__
    if kind.setUpClass.__func__ is not unittest.TestCase.setUpClass.__func__:
        return f"{kind.__module__}.{kind.__name__}"
    return test.id()


class Job:
    """Tests that run one after another in a child process, which leads a process group."""

    def __init__(self, name, tests):
        self.name, self.tests = name, tests
        self.alone = any(marked(test, "runs_alone") for test in tests)
        self.slow = any(marked(test, "runs_long") for test in tests)

    def start(self):
        self.output, self.verdict = tempfile.TemporaryFile(), tempfile.TemporaryFile("w+")
        self.began = time.monotonic()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                self.run()
            finally:
                os._exit(0)

    def run(self):
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(self.output.fileno(), 1)
        os.dup2(self.output.fileno(), 2)
        result = unittest.TestResult()
        unittest.TestSuite(self.tests).run(result)
        faults = result.errors + result.failures + [(test, "unexpected success") for test in result.unexpectedSuccesses]
        for test, trace in faults:
            print(f"--- {test.id()}\n{trace}")
        failed = {getattr(test, "test_case", test).id() for test, _ in faults}  # subtests count as their test
        skipped = {getattr(test, "test_case", test).id(): reason for test, reason in result.skipped}
        passed = max(0, result.testsRun - len(failed | set(skipped)))
        json.dump([passed, len(failed), list(skipped.values())], self.verdict)
        for file in (self.verdict, sys.stdout, sys.stderr):
            file.flush()

    @property
    def seconds(self):
        return time.monotonic() - self.began

    def is_over(self):
        # Left unreaped, the child keeps its number from being given to another process before end() uses it.
        return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) or self.seconds > MOST_SECONDS

    def end(self):
        """Ends the child and whatever it left running."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        used = os.wait4(self.pid, 0)[2]
        self.cpu_seconds = used.ru_utime + used.ru_stime

    def report(self):
        """Prints what is worth knowing. Returns how many passed and failed, and the reasons of those skipped."""
        with self.output, self.verdict:
            self.output.seek(0)
            self.verdict.seek(0)
            output, verdict = self.output.read().decode(errors="replace"), self.verdict.read()
        passed, failed, skipped = json.loads(verdict) if verdict else (0, len(self.tests), [])
        if failed:
            print(f"FAILED  {self.name}{'' if verdict else f' gave no result in {self.seconds:.0f} s'}\n{output}")
        elif skipped:
            print(f"skipped {self.name}: {skipped[0]}")
        elif self.seconds >= SLOW_SECONDS:
            print(f"ok      {self.name} ({self.seconds:.0f} s, {self.cpu_seconds:.1f} s of CPU)")
        return passed, failed, len(skipped)


def find_jobs(folder, patterns):
    groups = {}
    for test in flatten(unittest.TestLoader().discover(folder)):  # a module that cannot be imported is a failing test
        if not patterns or any(pattern.lower() in test.id().lower() for pattern in patterns):
            groups.setdefault(job_name(test), []).append(test)
    return sorted((Job(*group) for group in groups.items()), key=lambda job: (job.alone, not job.slow))


def run_all(waiting):
    running, counts = [], []
    try:
        while waiting or running:
            while waiting and len(running) < (1 if waiting[0].alone else JOBS):
                waiting[0].start()
                running.append(waiting.pop(0))
            time.sleep(0.02)
            for job in [job for job in running if job.is_over()]:
                running.remove(job)
                job.end()
                counts.append(job.report())
    finally:
        for job in running:
            job.end()
    return map(sum, zip(*counts))


def main(folder, *patterns):
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    jobs = find_jobs(folder, patterns)
    if not jobs:
        sys.exit(f"no test in {folder} matches {' or '.join(patterns)}")
    # What a killed test leaves is removed too. Tests that change their user must be able to use it.
    with tempfile.TemporaryDirectory(prefix="tg-", ignore_cleanup_errors=True) as scratch:
        os.chmod(scratch, 0o1777)
        os.environ["TMPDIR"] = tempfile.tempdir = scratch
        passed, failed, skipped = run_all(list(jobs))
    print(f"They took {sum(job.cpu_seconds for job in jobs):.0f} s of CPU.")
    print(f"{os.path.basename(folder)}: {passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
