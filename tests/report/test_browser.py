"""The demo's pages in a real browser, on a screen, on a phone and on paper."""

import json
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from datasets import only

UNFOLD = "document.querySelectorAll('details').forEach(each => each.open = true)"


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path, flags = (
        program("chromium"),
        ["--disable-background-networking", "--disable-component-update"],
    )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def visit(browser, demo):
    """Open the report, and fail on any error or any request that is not for a local file."""
    problems, pages = [], []

    def open_report(width=1280, **options):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 800}, **options))
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
        page.goto(only(demo, "*_report.html").as_uri())
        return page

    yield open_report
    for page in pages:
        page.close()
    assert problems == []


def test_the_first_screen_answers_four_questions_beside_one_figure(visit):
    page = visit()
    assert page.locator(".finding h2").count() == 4
    for part in (".finding", "#overview img"):
        box = page.locator(part).bounding_box()
        assert box["y"] + box["height"] < 850
    assert page.locator("#overview img").bounding_box()["width"] / 7.2 * 8 / 72 >= 11
    assert page.evaluate("document.body.scrollHeight") < 4000
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_links_lead_somewhere_and_back(visit, demo):
    page = visit()
    start = page.url
    for address in map(urlsplit, page.evaluate("[...document.links].map(link => link.href)")):
        if address.scheme != "data":
            assert Path(url2pathname(address.path)).is_file()
        if address.path == urlsplit(start).path:
            assert page.locator(f"#{address.fragment}").count() == 1
    for kind in ("pdf", "svg"):
        with page.expect_download() as download:
            page.locator("#overview").get_by_role("link", name=kind.upper()).click()
        saved = only(demo, f"*overview_figure.{kind}")
        assert Path(download.value.path()).read_bytes() == saved.read_bytes()
    page.evaluate(UNFOLD)
    page.get_by_role("link", name="sub-01").first.click()
    page.get_by_role("link", name="Back to the group report").click()
    page.wait_for_url(start)


def test_tables_sort_by_number(visit):
    page = visit()
    page.evaluate(UNFOLD)
    table = page.locator("details.subnetwork table").first
    for descending in (False, True):
        table.get_by_role("button", name="x", exact=True).click()
        shown = list(map(float, table.locator("td:nth-child(4)").all_inner_texts()))
        assert shown == sorted(shown, reverse=descending)


def test_print_holds_every_row(visit, tmp_path):
    page = visit()
    rows = page.evaluate("[...document.querySelectorAll('tr')].map(row => row.textContent)")
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    command = [program("pdftotext"), "-raw", tmp_path / "report.pdf", "-"]
    printed = "".join(subprocess.check_output(command, text=True).split())
    assert len(rows) > 200
    assert [row for row in rows if "".join(row.split()) not in printed] == []


def test_the_journal_figure_has_text_and_embedded_fonts(demo):
    path = only(demo, "*overview_figure.pdf")
    assert "somatomotor" in subprocess.check_output([program("pdftotext"), path, "-"], text=True)
    assert b"/FontFile2" in path.read_bytes()
    assert ">somatomotor</text>" in path.with_suffix(".svg").read_text()


def test_a_phone(visit, tmp_path):
    page = visit(360, has_touch=True)
    page.evaluate(UNFOLD)
    page.locator("#overview button").tap()
    assert page.locator("#overview img").bounding_box()["width"] > 1000
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    canvas = page.locator("canvas").first
    assert "pan-y" in canvas.evaluate("canvas => getComputedStyle(canvas).touchAction")
    # Two regions a few pixels apart, about the middle: a tap must name the nearer, not the first.
    view = json.loads(canvas.get_attribute("data-view"))
    view |= {"points": [[-3, 0, 0], [3, 0, 0]], "names": ["one", "other"], "edges": []}
    view |= {"centre": [0, 0, 0]}
    canvas.evaluate("(canvas, view) => canvas.dataset.view = view", json.dumps(view))
    (tmp_path / "pair.html").write_text(page.content())
    page.goto((tmp_path / "pair.html").as_uri())
    for name, step in (("one", -5), ("other", 5)):
        middle = canvas.bounding_box()["width"] / 2
        canvas.tap(position={"x": middle + step, "y": middle})
        assert page.locator("output").first.inner_text() == name


def test_the_view_turns(visit):
    page = visit()
    page.evaluate(UNFOLD)
    canvas = page.locator("canvas").first
    canvas.hover(position={"x": 9, "y": 9})
    before = canvas.evaluate("canvas => canvas.toDataURL()")
    canvas.drag_to(canvas, source_position={"x": 9, "y": 9}, target_position={"x": 90, "y": 9})
    assert canvas.evaluate("canvas => canvas.toDataURL()") != before
