"""An explanation among other outputs and other style sheets, in Chromium."""

import re

import pytest
from browser import browser as browser
from drawn_graphs import mazur_net

from chalkgrad.nn import half_squared_error
from chalkgrad.viz import explain

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def html():
    net = mazur_net()
    cost = half_squared_error(net([0.05, 0.1]), [0.01, 0.99])
    return explain(cost, net.weight(1, 3))._repr_html_()


def shown(browser, content, width=900):
    page = browser.new_page(viewport={"width": width, "height": 720})
    page.set_content(content)
    return page


def test_a_trusted_output_leaves_an_untrusted_one_readable(browser, html):
    stripped = re.sub("<style>.*?</style>|</?m[a-z]+[^>]*>", "", html)
    with shown(browser, html + stripped) as page:
        trusted, untrusted = page.locator(".headline").all()
        assert trusted.locator("mfrac").is_visible()
        assert " ".join(untrusted.inner_text().split()).startswith(
            "∂cost/∂w1(2) = 0.0004386: the sum"
        )


def test_formulas_show_under_marimos_rule_for_hidden_elements(browser, html):
    rule = "<style>@layer base { [hidden] { display: none !important } }</style>"
    with shown(browser, rule + html) as page:
        assert page.locator(".headline mfrac").is_visible()


@pytest.mark.parametrize("width", [390, 1280])
def test_no_formula_runs_off_the_edge(browser, html, width):
    with shown(browser, html, width) as page:
        edges = page.locator("mi, mn").evaluate_all(
            "all => all.map(part => part.getBoundingClientRect().right)"
        )
        assert width / 2 < max(edges) <= width
