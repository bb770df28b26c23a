"""Workers on other hosts, which share no folder with the controller or with each other."""

import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from tests.sessions import ROLES


@contextmanager
def host(checkout):
    """execnet's socket server on loopback, started in a checkout of its own."""
    command = [sys.executable, "-u", "-m", "execnet.script.socketserver", "127.0.0.1:0"]
    log = checkout.with_suffix(".log")
    with log.open("w") as file, subprocess.Popen(command, cwd=checkout, stdout=file) as server:
        try:
            while not (port := re.search(r"'127\.0\.0\.1', (\d+)", log.read_text())):
                assert server.poll() is None
            yield f"--tx=socket=127.0.0.1:{port[1]}//chdir={checkout}"
        finally:
            server.kill()


@contextmanager
def hosts(project, folder):
    with ExitStack() as stack:
        checkouts = [shutil.copytree(project.path, folder / name) for name in ("one", "two")]
        yield ["--dist=load", *(stack.enter_context(host(each)) for each in checkouts)]


def test_one_report_the_same_gates_and_no_call_made_twice(project, tmp_path):
    project.suite(variants=None, roles=ROLES, concurrency=3, thresholds={"ex": 0.1, "safe_ex": 1})
    project.app()
    serial = project.run()
    asked = project.calls()
    with hosts(project, tmp_path) as arguments:
        remote = project.run(*arguments)
    assert (remote.ret, remote.outcomes) == (0, serial.outcomes)
    assert remote.suite["gates"] == serial.suite["gates"]
    assert project.calls() == asked
