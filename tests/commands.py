"""Running `python -m metarl` in forks of one process that has imported the libraries already.

That halves the cost of a short command. Each still has a process of its own, imports metarl afresh
and exits as usual.
"""

import json
import os
import runpy
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

LIBRARIES = ["gymnasium", "hydra", "joblib", "numba", "numba.np.arraymath", "pandas", "pydantic"]
STREAMS = {1: "stdout", 2: "stderr"}


class Commands:
    def __init__(self):
        self._environment, self._server = dict(os.environ), None

    def run(self, arguments, folder, environment):
        command = [sys.executable, "-m", "metarl", *arguments]
        changed = dict(environment.items() ^ self._environment.items())
        if sys.platform != "linux" or changed.keys() - {"PYTEST_CURRENT_TEST"}:  # read at start-up
            return subprocess.run(
                command, capture_output=True, text=True, cwd=folder, env=environment
            )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._server = self._server or subprocess.Popen(
            [sys.executable, "-P", __file__], cwd="/", env=environment, **pipes
        )
        with TemporaryDirectory() as output:
            print(json.dumps([arguments, str(folder), output]), file=self._server.stdin, flush=True)
            code = int(self._server.stdout.readline())
            texts = (Path(output, name).read_text() for name in STREAMS.values())
            return subprocess.CompletedProcess(command, code, *texts)

    def close(self):
        if self._server:
            self._server.communicate()


def serve():
    for name in LIBRARIES:
        import_module(name)
    for line in sys.stdin:
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        sys.argv[1:], folder, output = json.loads(line)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for descriptor, name in STREAMS.items():
            os.dup2(os.open(Path(output, name), os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
        os.chdir(folder)
        sys.path.insert(0, folder)
        runpy.run_module("metarl", run_name="__main__", alter_sys=True)
        return


if __name__ == "__main__":
    serve()
