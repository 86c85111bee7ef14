from browser import browser, visit  # noqa: F401
from stepper_pages import read, saved, tab, tabs  # noqa: F401
