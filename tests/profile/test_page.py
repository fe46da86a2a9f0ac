"""The page as a browser shows it."""

import json
import re
import shutil
import xml.etree.ElementTree as ET
from urllib.parse import unquote

import pytest

# Runs after the page's own script, and leaves the document in a form that is simple to parse.
PROBE = """<script>
const frame = document.querySelector("#delay .frame");
const {x, y, height} = frame.getBoundingClientRect();
frame.dispatchEvent(new PointerEvent("pointermove", {clientX: x + 1, clientY: y + height * POINTED}));
[...document.querySelectorAll("#calls th")].find(heading => heading.textContent === "Calls").click();
const xml = new XMLSerializer().serializeToString(document.body);
document.documentElement.textContent = encodeURIComponent(xml);
</script>"""


@pytest.fixture
def browse(command, tmp_path):
    """browse(page, height) is the body, after pointing into a plot and sorting the calls by number."""
    browser = shutil.which("chromium") or pytest.skip("chromium is not installed")

    def open_page(page, pointed=0.5):
        page.write_text(page.read_text() + PROBE.replace("POINTED", str(pointed)))
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr"]
        shown = command(browser, *flags, f"--user-data-dir={tmp_path}/browser", "--dump-dom", page.as_uri())
        assert "CONSOLE" not in shown.stderr
        return ET.fromstring(unquote(re.search(r"<html[^>]*>(.*)</html>", shown.stdout)[1]))

    return open_page


def part(body, name):
    return body.find(f".//*[@id='{name}']")


def marks(body, plot):
    """Each box of a plot, as fractions of its frame: left, top, width and height."""
    frame = part(body, plot).find(".//*[@class='frame']")
    scales = {"x": "width", "y": "height", "width": "width", "height": "height"}
    boxes = part(body, plot).find(".//{*}g")
    return [
        [float(box.get(name)) / float(frame.get(scale)) for name, scale in scales.items()] for box in boxes
    ]


def table(body, name):
    return [[cell.text for cell in row] for row in part(body, name).find("{*}tbody")]


@pytest.mark.parametrize(("ranks", "slow"), [(2, 1), (128, 77)])
def test_the_plots_show_the_slow_rank_and_the_ring(profile, built, browse, line, ranks, slow):
    job = profile("--trace", "-n", ranks, built(), "halo", slow)
    body = browse(job.page, (slow + 0.5) / ranks)
    assert part(body, "findings")[1].text.startswith(f"The others wait for rank {slow}: ")
    assert int(max(marks(body, "delay"), key=lambda box: box[2])[1] * ranks + 0.01) == slow
    assert part(body, "tip").text.startswith(f"rank {slow} kept others waiting")
    cells = [(round(top * ranks), round(left * ranks)) for left, top, _, _ in marks(body, "bytes")]
    assert cells == [(rank, (rank + 1) % ranks) for rank in range(ranks)]
    assert all(marks(body, plot) for plot in ("split", "timeline", "awaited", "sizes"))
    assert ["MPI_Allreduce", line("allreduce")] in [row[:2] for row in table(body, "sites")]
    assert table(body, "calls")[0][::5] == ["MPI_Pack_size", "10,000"]

    events = json.loads(job.page.with_suffix(".json").read_text())["traceEvents"]
    first = [event["name"] for event in events if event["pid"] == 1 and event["ph"] == "X"]
    assert (len(first), first[-1]) == ({2: 10009, 128: 8192}[ranks], "MPI_Finalize")
    assert ("only the last 8192 calls of rank 0." in job.stderr) == (ranks == 128)


def test_names_stay_text(profile, built, browse, tmp_path):
    hostile = "</script><!--<b>{}%s\x1b]0;title\x07\x9b\udcff"
    (tmp_path / "<").mkdir()
    (tmp_path / hostile).touch()
    job = profile("--trace", "-n", 1, built(), "markup", hostile, "--token=hunter2")
    assert "hunter2" not in job.stderr + job.page.read_text()
    source = r"<img src=x onerror=document.body.remove()>\x1b[2J.c:7"
    assert source in job.stderr
    assert job.stderr.replace("\n", "").isprintable()
    assert json.dumps(source) in job.page.with_suffix(".json").read_text()
    body = browse(job.page)
    assert part(body, "command").text.endswith(r"scenes </script><!--<b>{}%s\x1b]0;title\x07\xc2\x9b\xff")
    assert ["MPI_Barrier", source] in [row[:2] for row in table(body, "sites")]
    assert body.findall(".//{*}img") == body.findall(".//{*}b") == []
