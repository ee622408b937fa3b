"""The manual page and `tollgate --help` name the same commands, and for each the same flags."""
import re
import subprocess
import unittest

from harness import BINARY
from machine import ROOT

PAGE = ROOT / "deploy/tollgate.1"


def help_text(*command):
    return subprocess.check_output([BINARY, *command, "--help"], text=True)


def flags(text):
    return set(re.findall(r"^(?: +|\.B[IR]? )(--[a-z-]+)", text, re.M))


class Manual(unittest.TestCase):
    def test_it_has_every_command_and_flag_and_no_other(self):
        general, *sections = re.split(r"^\.SS ", PAGE.read_text().replace("\\-", "-").split("\n.SH ENV")[0], flags=re.M)
        common = flags(help_text())
        self.assertEqual(flags(general), common)
        described = {re.match(r'"?([a-z]+(?: [a-z]+)*)', section)[1]: flags(section) for section in sections}
        offered = {command: flags(help_text(*command.split())) - common
                   for command in re.findall(r"^  ([a-z]+(?: [a-z]+)?) ", help_text(), re.M)}
        self.maxDiff = None
        self.assertEqual(described, offered, "bring deploy/tollgate.1 up to date")

    def test_it_is_typeset_without_a_warning(self):
        done = subprocess.run(["groff", "-man", "-ww", "-Tutf8", "-z", PAGE], text=True, capture_output=True)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
