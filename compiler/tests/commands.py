"""Runs programs for the suites."""

import os
import subprocess


class Commands:
    """Runs them without the variables that are `hidden`, and with those that are `given`."""

    def __init__(self, hidden, given, **options):
        self.hidden, self.given, self.options = hidden, given, options

    def start(self, *command, env=None, **options):
        inherited = {key: value for key, value in os.environ.items() if key not in self.hidden}
        added = {key: str(value) for key, value in (self.given | (env or {})).items()}
        options = {"stdout": subprocess.PIPE, "text": True, **self.options, **options}
        return subprocess.run(list(map(str, command)), env=inherited | added, **options)

    def run(self, *command, **options):
        """The output of a command that must succeed."""
        done = self.start(*command, **options)
        assert done.returncode == 0, f"{done.args}\n{done.stdout}{done.stderr or ''}"
        return done.stdout
