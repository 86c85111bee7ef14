"""An explanation's page, in Chromium."""

# ruff: noqa: F811
import pytest
from browser import browser, visit  # noqa: F401
from drawn_graphs import mazur_net
from playwright.sync_api import expect

from chalkgrad.engine import Value
from chalkgrad.nn import half_squared_error
from chalkgrad.viz import explain

pytestmark = pytest.mark.browser


@pytest.fixture
def explained(visit, tmp_path):
    def open_explanation(root, wrt):
        path = tmp_path / "why.html"
        path.write_text(f"<meta charset=utf-8>{explain(root, wrt)._repr_html_()}", "utf-8")
        return visit(path.as_uri(), allowed=path.as_uri())

    return open_explanation


def test_an_explanation_is_typeset_fits_the_page_and_has_its_picture(explained):
    net = mazur_net()
    page = explained(half_squared_error(net([0.05, 0.1]), [0.01, 0.99]), net.weight(1, 3))
    expect(page.locator(".headline math")).to_be_visible()
    expect(page.locator(".headline math")).to_contain_text("0.0004386")
    expect(page.locator(".plain:visible")).to_have_count(0)
    expect(page.locator(".share")).to_have_text(["+0.0006684", "−0.0002298"])
    assert page.locator(".picture img").evaluate("image => image.naturalWidth") > 500
    spills = "parts => parts.filter((part) => part.scrollWidth > part.clientWidth + 2).length"
    assert page.locator(".scroll").evaluate_all(spills) == 0
    page.locator("style, math").evaluate_all("parts => parts.forEach((part) => part.remove())")
    expect(page.locator(".headline")).to_contain_text(
        "∂root/∂w1(2) = 0.0004386", use_inner_text=True
    )


def test_a_label_stays_text_in_an_explanation(explained):
    x = Value(-1, label="</math><img src=x><u>")
    page = explained(x.relu(), x)
    expect(page.locator(".finding")).to_contain_text(x.label)
    expect(page.locator(".headline math")).to_contain_text(x.label)
    expect(page.locator("img, u")).to_have_count(1)  # the graph
