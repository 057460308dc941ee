"""Running another tool's web server on loopback."""

import contextlib
import os
import signal
import subprocess
import time
import urllib.request

from conftest import free_port


@contextlib.contextmanager
def serving(command, folder, env):
    """Yields the server's URL once it is healthy, and ends it with all its workers."""
    port, log = free_port(), folder / "server.log"
    url, command = f"http://127.0.0.1:{port}", [*command, "--host", "127.0.0.1", "--port", str(port)]
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | env, stdout=output, stderr=output, process_group=0
        )
    try:
        deadline = time.monotonic() + 600
        while not is_healthy(url):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(1)
        yield url
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def direct_opener(*handlers):
    return urllib.request.build_opener(urllib.request.ProxyHandler({}), *handlers)


def is_healthy(url):
    with contextlib.suppress(OSError), direct_opener().open(f"{url}/health", timeout=30):
        return True
    return False
