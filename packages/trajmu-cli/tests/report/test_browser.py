"""The report as Chromium renders it."""

import itertools
import json
import os
import select
import shutil
import subprocess

import pytest

import trajdata
import trajmu
from trajmu.report.maps import write_map

CHROMIUM = shutil.which("chromium")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
]
PHONE, DESKTOP = 360, 1280

pytestmark = pytest.mark.skipif(
    CHROMIUM is None or os.name != "posix", reason="chromium is not on the PATH"
)


class Browser:
    """Chromium, spoken to in its DevTools protocol over a pair of pipes."""

    def __init__(self, process):
        self.process, self.ids, self.events, self.session = process, itertools.count(1), [], {}
        self.messages = self.read()
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log"):
            self.call(f"{domain}.enable")

    def read(self):
        rest = b""
        while select.select([self.process.stdout], [], [], 120)[0]:
            chunk = self.process.stdout.read(1 << 20)
            assert chunk, "Chromium has ended"
            *whole, rest = (rest + chunk).split(b"\0")
            yield from map(json.loads, whole)
        raise TimeoutError("Chromium doesn't answer")

    def wait_for(self, **wanted):
        for message in self.messages:
            self.events.append(message)
            if wanted.items() <= message.items():
                return message
        return None

    def call(self, method, **params):
        number = next(self.ids)
        request = {"id": number, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        return self.wait_for(id=number)["result"]

    def open(self, path, width):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=900,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        if not self.seen("Page.loadEventFired"):
            self.wait_for(method="Page.loadEventFired")

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def value(self, expression):
        found = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        return found["result"]["value"]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    flags = [*FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('profile')}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium doesn't start as root with its sandbox.
    # It reads commands from descriptor 3, answers on 4, and quits when 3 is closed.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >&2', "sh", CHROMIUM, *flags]
    with subprocess.Popen(
        command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        try:
            browser = Browser(process)
            # The page must be harmless by itself, and not only through its security policy.
            browser.call("Page.setBypassCSP", enabled=True)
            yield browser
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def page(tmp_path_factory, made, hostile):
    folder = tmp_path_factory.mktemp("results")
    crowd = {f"Method {n}": (9 + n / 4, 0.88, 0.75 + n / 500) for n in range(8)}
    methods = crowd | {hostile: (5, 0.8, 0.5), "$x^2$<b>": (30, 0.8, 0.6), "W" * 90: (50, 0.8, 0.7)}
    results = made(methods, [hostile], ["matching", hostile], ["user", "area"], seeds=[0, 1])
    results.provenance["notes"] = [hostile]
    for row in results.rows:
        row["canaries"] = {"right": 6, "wrong": 4, "p_value": 0.75}
    results.save(folder)
    trips = trajdata.generate_city(n_trips=60, size_m=1000).trips
    sets = trajdata.forget_area(trips, trajdata.split_trips(len(trips), seed=0), 0.3)
    write_map(folder, results.cells[0], trips, sets.forget, sets.retain)
    return trajmu.write_report(folder)


def each(browser, selector, expression):
    return browser.value(f"[...document.querySelectorAll('{selector}')].map(e => {expression})")


def test_it_loads_nothing_and_names_stay_text(browser, page, hostile):
    browser.open(page, DESKTOP)
    requests = [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")]
    assert [url for url in requests if not url.startswith("data:")] == [page.as_uri()]
    assert browser.seen("Log.entryAdded") == []
    assert each(browser, "script, img, svg b", "e.tagName") == []
    assert hostile in each(browser, "tbody th", "e.textContent")
    assert "$x^2$<b>" in each(browser, "svg text", "e.textContent")
    assert all(each(browser, "nav a", "document.querySelector(e.hash) !== null"))


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_it_fits_the_screen(browser, page, width):
    browser.open(page, width)
    each(browser, "details", "e.open = true")
    assert each(browser, "html", "e.scrollWidth - e.clientWidth") == [0]
    figures = each(browser, "svg", "e.getBoundingClientRect().width")
    assert len(figures) == 1 + 4
    assert min(figures) > 300
    # A table that is too wide scrolls, and its names leave room for the numbers.
    assert max(each(browser, "tbody th", "e.offsetWidth")) < 0.6 * width


def test_on_a_desktop_no_chart_cuts_its_table_off(browser, page):
    browser.open(page, DESKTOP)
    assert each(browser, ".leak .scroll", "e.scrollWidth - e.clientWidth") == [0] * 4


def test_a_crowd_of_methods_keeps_its_labels_apart(browser, page):
    browser.open(page, DESKTOP)
    labels = each(
        browser, "#table-a1 + .chart text", "[e.textContent, e.getBoundingClientRect().toJSON()]"
    )
    boxes = [box for text, box in labels if text.startswith("Method")]
    assert len(boxes) == 8
    for a, b in itertools.combinations(boxes, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
        assert min(across, down) < 4  # A text's box is a little taller than its letters.
