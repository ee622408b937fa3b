"""The base class of end-to-end tests, and the marks that a test or its class can carry."""
import unittest

from .build import SANITIZED
from .gate import Gate
from .provider import Provider


def unsanitized(reason):
    """Skips on the sanitizer build."""
    return unittest.skipIf(SANITIZED, reason)


def alone(test):
    """Runs when no other test does. For one that loads the machine or needs it quiet."""
    test.runs_alone = True
    return test


def slow(test):
    """Starts first, so that its waiting overlaps the other tests."""
    test.runs_long = True
    return test


class Case(unittest.TestCase):
    workers = 1

    def setUp(self):
        self.provider = self.new_provider()
        self.gate = Gate(self.provider, self.workers)
        self.addCleanup(self.gate.stop)
        self.addCleanup(self.provider.hang_up)  # first, so that no call keeps a worker from stopping
        self.prepare()
        self.gate.start()

    def prepare(self):
        """Policy to set before the service starts."""

    def new_provider(self):
        provider = Provider()
        self.addCleanup(provider.hang_up)
        return provider
