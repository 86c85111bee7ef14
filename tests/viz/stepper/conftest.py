from browser import browser, visit  # noqa: F401
from stepper_pages import saved  # noqa: F401
