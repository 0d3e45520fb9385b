from pathlib import Path

from evalsteps import evaluate
from evalsteps.config import read_config
from evalsteps.pipeline.follow_up import follow_up

from helpers import cells, write_audit

NAME = "<script>alert(1)</script> [red]" + "W" * 90


def test_the_overview_in_a_browser(browser, command):
    for file, name, found in (("a.toml", "good", [90]), ("b.toml", NAME, [90, 50]), ("c.toml", "new", [])):
        sections = {"costs": {"fn": 9, "fp": 1, "currency": "<img src=x>"}, "history": {"path": "past #1"}}
        gates = [{"metric": "recall", "min": 0.7}]
        path = write_audit(Path(), None, file=file, name=name, gates=gates, **sections)
        for tp in found:
            follow_up(read_config(path), evaluate(path, cells(tp=tp, fn=100 - tp, tn=100)), None, False, print)
    done = command("status", "a.toml", "b.toml", "c.toml", "--out", "site/status.html")
    assert done.code == 4 and NAME in done.out

    page, heard, address = browser.new_page(), [], Path("site/status.html").absolute().as_uri()
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: heard.append(what))
    page.on("request", lambda request: heard.append(request.url))
    page.goto(address)
    assert heard == [address] and page.locator("script, img").count() == 0
    assert page.inner_text("h1") == "2 of 3 audits need attention"
    assert [text.split("\n")[0] for text in page.locator("tbody th").all_inner_texts()] == ["new", NAME, "good"]
    passed, failed = (point.bounding_box() for point in page.locator("tr.fail circle").all())
    assert passed["x"] < failed["x"] and passed["y"] < page.locator("tr.fail .limit").bounding_box()["y"] < failed["y"]
    for width in (360, 900, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.click("tr.fail a")
    assert page.inner_text("h1") == "Failed"
    page.close()
