"""Compare the time of the viewer's pages and searches with that of the Python API.

usage: tools/bench_viewer.py VAULT

The vault is not changed. Each request and its API call alternate, so both see the same load.
"""

import http.client
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import quote, urlsplit

SCRIPTS_DIRECTORY = str(Path(__file__).resolve().parent.parent / "scripts")
SAMPLE_COUNT = 40
WARM_UP_COUNT = 6


def measure_seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def compare_requests(vault: str, login_url: str) -> None:
    sys.path.insert(0, SCRIPTS_DIRECTORY)
    from awiki.api.wiki import Wiki

    url, wiki = urlsplit(login_url), Wiki(vault)
    connection = http.client.HTTPConnection(url.netloc)
    pages = random.Random(0).sample(wiki.list_pages(), SAMPLE_COUNT + WARM_UP_COUNT)
    connection.request("GET", f"{url.path}?{url.query}")
    with connection.getresponse() as response:
        headers = {"Cookie": response.headers["Set-Cookie"].partition(";")[0]}
        response.read()

    def fetch_page(path: str) -> None:
        connection.request("GET", path, headers=headers)
        with connection.getresponse() as response:
            assert response.read() and response.status == http.HTTPStatus.OK, path

    cases: dict[str, list[tuple[str, Callable[[], object]]]] = {
        "page": [(f"/page/{quote(page.path)}", partial(wiki.show, page.path)) for page in pages],
        "search": [(f"/search?q={quote(p.title)}", partial(wiki.search, p.title)) for p in pages],
    }
    for name, requests in cases.items():
        samples = [
            (measure_seconds(partial(fetch_page, path)), measure_seconds(call))
            for path, call in requests
        ][WARM_UP_COUNT:]
        viewer, api = (1000 * statistics.median(column) for column in zip(*samples, strict=True))
        print(f"{name}: viewer {viewer:.0f} ms, API {api:.0f} ms, ratio {viewer / api:.2f}")


def main(vault: str) -> None:
    with tempfile.TemporaryDirectory() as home:
        for name in [name for name in os.environ if name.startswith(("XDG_", "AWIKI_"))]:
            del os.environ[name]
        os.environ.update(HOME=home, PYTHONPATH=SCRIPTS_DIRECTORY)
        command = [sys.executable, "-m", "awiki", "ui", "--vault", vault, "--no-browser"]
        with subprocess.Popen([*command, "--port=0"], stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout
            try:
                compare_requests(vault, process.stdout.readline().strip())
            finally:
                process.terminate()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(os.path.abspath(sys.argv[1]))
