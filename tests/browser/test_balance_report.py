"""Opens balance reports in headless Chromium, served from loopback so that requests are seen."""

import functools
import html
import http.server
import json
import re
import subprocess
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

# The report runs no script, so a page around it does the measuring.
INSPECTOR = """<iframe src=report.html style="width:%dpx;height:900px"></iframe><pre></pre>
<script>onload = () => {
  const page = document.querySelector('iframe').contentDocument;
  const all = selector => [...page.querySelectorAll(selector)];
  document.querySelector('pre').textContent = JSON.stringify({
    title: page.title,
    text: page.body.innerText,
    tags: [...new Set(all('*').map(element => element.localName))],
    color: getComputedStyle(page.querySelector('h1')).color,
    tiles: all('.tile b').map(tile => tile.textContent),
    points: ['source', 'table'].map(side =>
        all('circle.' + side).map(dot => dot.getBoundingClientRect().y + dot.r.baseVal.value)),
    bars: all('rect').map(bar => bar.className.baseVal),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth});
}</script>"""
OUR_TAGS = set(
    "html head meta link title style body main header footer section div h1 h2 h3 p b i span ul li "
    "pre table tbody tr th td svg path text polyline circle rect small".split()
)


@pytest.fixture
def inspect(tmp_path):
    """Renders report.html at a width, and gives what the browser made of it."""
    requested = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requested.append(self.path)

    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def render(width=1100):
        (tmp_path / "inspector.html").write_text(INSPECTOR % width)
        browser = [
            "chromium",
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--user-data-dir={tmp_path / 'profile'}",
            "--dump-dom",
            f"http://127.0.0.1:{server.server_port}/inspector.html",
        ]
        dom = subprocess.run(browser, capture_output=True, text=True, timeout=120, check=True)
        assert set(requested) <= {"/inspector.html", "/report.html", "/favicon.ico"}
        return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom.stdout, re.DOTALL)[1]))

    yield render
    server.shutdown()
    server.server_close()


def test_the_page_shows_the_verdict_and_charts_the_runs(tblctl, write_file, inspect):
    def extract(count, changed=0):
        lines = (f"{i},{i + (i < changed)}\n" for i in range(count))
        return write_file("extract.csv", "id,amount\n" + "".join(lines))

    keep = ["--record", "checks", "--report", "report.html"]
    tblctl("merge", "orders", extract(1000), "--key", "id")
    tblctl("balance", "orders", extract(1000), *keep)
    page = inspect()
    assert (page["title"], page["color"]) == ("orders is balanced", "rgb(23, 121, 75)")

    tblctl("balance", "orders", "absent.csv", *keep, code=5)
    tblctl("balance", "orders", extract(1200, changed=7), *keep, code=1)
    page = inspect()
    assert (page["title"], page["color"]) == ("orders does not balance", "rgb(187, 45, 45)")
    assert page["tiles"] == ["1,200", "1,000", "200", "0", "7", "0"]
    assert page["bars"] == ["good", "soft", "bad"]
    source, table = page["points"]
    assert source[1] < source[0] - 50
    assert table[0] == table[1] == pytest.approx(source[0], abs=1)
    for words in ["Changes by column", "It last balanced on", "tblctl merge orders"]:
        assert words in page["text"]
    assert page["overflow"] == 0
    assert inspect(width=390)["overflow"] == 0


def test_markup_in_names_and_values_stays_text(tblctl, tmp_path, inspect):
    name, value = "<img/src=a.png>", "</td><script>document.title='x'</script>'\"&amp;$"
    pq.write_table(pa.table({"id": [value, "b"], name: ["old", "old"]}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"id": ["b"], name: [value], "<hr>": [1]}), tmp_path / "<u>.parquet")
    tblctl("merge", "<em>", "a.parquet", "--key", "id")
    keep = ["--record", "checks", "--report", "report.html", "--expect", "id <> '<br>'"]
    tblctl("balance", "<em>", "<u>.parquet", *keep, code=1)
    page = inspect()
    assert page["title"] == "<em> does not balance"
    assert set(page["tags"]) <= OUR_TAGS
    assert page["text"].count(value) == 2
    for words in [name, "<hr>", "<u>.parquet", "id <> '<br>'"]:
        assert words in page["text"]
