from browser import browser, visit  # noqa: F401
from stepper_pages import read, saved  # noqa: F401
