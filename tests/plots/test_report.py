import os
import re
import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

import fitline
from fitline.display.plots.replay import replay_of
from fitline.display.plots.scene import Scene

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitWarning")

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not both on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    with webdriver.Chrome(options, Service(driver)) as opened:
        yield opened


def opened(browser, fit, tmp_path):
    fit.report(tmp_path / "report.html")
    browser.get((tmp_path / "report.html").as_uri())
    return browser


def test_the_slider_replays_the_descent(browser, descent, tmp_path):
    page = opened(browser, descent, tmp_path)
    slider = page.find_element("id", "slider")

    def state():
        shapes = [path.get_attribute("d") for path in page.find_elements("css selector", ".film path")]
        return page.find_element("id", "step").text, page.find_element("id", "values").text, shapes

    assert state()[0].startswith("epoch 59:")
    slider.send_keys(Keys.HOME)
    step, values, before = state()
    assert (step, values) == ("epoch 0: cost 88.5000", "m = 0, b = 0")
    slider.send_keys(Keys.RIGHT)
    _, values, after = state()
    assert values == "m = 0.5000, b = 0.1500"
    assert len(after) == 4
    assert all(old != new for old, new in zip(before, after, strict=True))
    page.find_element("id", "play").click()
    WebDriverWait(page, 30, 0.05).until(lambda _: int(slider.get_attribute("value")) > 2)
    assert page.get_log("browser") == []


def test_names_stay_text_and_nothing_is_fetched(browser, awkward, tmp_path):
    page = opened(browser, awkward, tmp_path)
    assert page.title == "`$ per m^2 ($)` ~ `<b>x</b>` + `</script>`"
    for place in ("summary", "values", "mathematics"):
        text = page.find_element("id", place).text
        assert "<b>x</b>" in text
        assert "</script>[<i>]" in text
    assert (
        page.execute_script("return [...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    )
    assert page.execute_script("return performance.getEntriesByType('resource')") == []
    assert page.get_log("browser") == []


def test_the_report_is_one_file_that_never_replaces_the_input(examples, tmp_path):
    table = tmp_path / "balls.csv"
    shutil.copy(examples / "balls.csv", table)
    fit = fitline.fit("ball ~ size + colour", table)
    with pytest.raises(fitline.FitlineError, match="replace the input"):
        fit.report(table)
    fit.report(tmp_path / "report.html")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["balls.csv", "report.html"]
    addresses = re.findall(r'(?:src|href)="(.{0,5})', (tmp_path / "report.html").read_text("utf-8"))
    assert {address if address[0] != "#" else "#" for address in addresses} == {"data:", "#"}


def test_a_fit_that_took_one_step_is_replayed_as_a_descent_that_ends_on_its_line(squares):
    fit = fitline.fit("y ~ x", squares)
    replay = replay_of(Scene(fit._record, fit._training))
    assert replay.frames[0]["step"] == "epoch 0: cost 88.5000"
    assert len(replay.frames) > len(fit.history.cost)
    left, top, *_ = replay.panes[0]["box"]
    across, down = np.array(re.findall(r"-?[\d.]+", replay.frames[-1]["paths"][0]), float).reshape(-1, 2).T
    pixels = np.column_stack((left + across, replay.size[1] - top - down))
    x, y = replay.figure.axes[0].transData.inverted().transform(pixels).T
    assert y == pytest.approx(5 * x - 5, abs=0.05)
