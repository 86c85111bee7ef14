"""Quick stand-ins for hosts that put outputs in a frame. tests/integration/ has the real ones."""

import html

import pytest
from browser import browser, visit  # noqa: F401
from playwright.sync_api import expect

from chalkgrad.engine import Value
from chalkgrad.viz import step_through

pytestmark = pytest.mark.browser


@pytest.fixture
def framed(visit, tmp_path):  # noqa: F811
    """Opens a frame of this height, in a window 900 pixels high. Its body has a stepper at {}."""

    def open_frame(body, height):
        body = html.escape(body.format(step_through(Value(3) * 2)._repr_html_()))
        path = tmp_path / "host.html"
        path.write_text(f'<iframe style="width:800px;height:{height}px" srcdoc="{body}"></iframe>')
        page = visit(path.as_uri(), allowed=path.as_uri())
        outer = page.locator("iframe")
        inner = outer.content_frame.locator("iframe")
        expect(inner.content_frame.locator("#place")).to_have_text("Start")
        expect(inner).not_to_have_css("height", "400px")  # which it is until the page has asked
        return outer, inner

    return open_frame


@pytest.mark.parametrize("script", ["", "<script>window.parent = window</script>"])
def test_a_frame_that_holds_the_whole_notebook_is_left_alone_as_in_vs_code(framed, script):
    outer, inner = framed(script + '<div style="position:absolute;width:100%">{}</div>', 13_000)
    expect(outer).to_have_css("height", "13000px")
    room = inner.content_frame.locator("html").evaluate("x => x.style.getPropertyValue('--room')")
    assert 600 < float(room.removesuffix("px")) < 900


def test_a_frame_that_holds_one_output_fits_it_as_in_marimo(framed):
    outer, inner = framed("{}", 100)
    assert 0 <= outer.bounding_box()["height"] - inner.bounding_box()["height"] < 30
