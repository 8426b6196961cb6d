"""The page in headless Chromium."""

import shutil

import pytest

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def address(files, tmp_path):
    (tmp_path / "report.html").write_bytes(files["report.html"])
    return (tmp_path / "report.html").as_uri()


@pytest.mark.parametrize("width", [375, 1280])
def test_the_page_is_quiet_self_contained_and_fits_the_screen(browser, address, width):
    page, messages, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(error.message))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    page.eval_on_selector_all("details", "all => all.forEach(one => one.open = true)")
    assert messages == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    pictures = page.eval_on_selector_all("img", "all => all.map(one => one.naturalWidth && one.width)")
    assert len(pictures) > 10
    assert min(pictures) > 300
    assert page.locator("#people").get_by_role("cell", name="<b>x</b>", exact=True).first.is_visible()
    assert page.locator("b").count() == 0


def test_on_paper_folded_tables_open_and_none_is_cut_off(browser, address):
    # The width of A4 inside the margins.
    page = browser.new_page(viewport={"width": 672, "height": 800})
    page.goto(address)
    shown = "all => all.map(one => one.checkVisibility())"
    assert not any(page.eval_on_selector_all("#paper table", shown))
    page.emulate_media(media="print")
    assert set(page.eval_on_selector_all("#paper table", shown)) == {True}
    assert page.evaluate("document.documentElement.scrollWidth") <= 672
