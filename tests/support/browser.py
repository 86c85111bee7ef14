"""Chromium and a real JupyterLab, for tests of pages. A console error or a request fails a test."""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import time

import nbformat
import pytest
from nbclient import NotebookClient
from PIL import Image
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        leave_out = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        leave_out("the browser tests were left out: they need `chromium` on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens an address. Any request that does not start with `allowed` is stopped, and fails."""
    troubles, context = [], browser.new_context(viewport={"width": 900, "height": 900})

    def open_page(address, allowed):
        def refuse(route):
            troubles.append(route.request.url)
            route.abort()

        page = context.new_page()
        page.route(lambda url: not url.startswith(allowed), refuse)
        page.on("console", lambda note: note.type == "error" and troubles.append(note.text))
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert troubles == []


def press(page, name, times=1):
    for _ in range(times):
        page.get_by_role("button", name=name, exact=True).click()


def is_dark(element):
    picture = Image.open(io.BytesIO(element.screenshot())).convert("L")
    return picture.resize((1, 1), Image.Resampling.BOX).getpixel((0, 0)) < 128


@contextlib.contextmanager
def jupyter_lab(home, cells, *arguments):
    """A JupyterLab of our own on loopback, with one notebook saved twice: signed, and not."""
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    # With no question about news, which would cover a corner of the notebook.
    settings = home / "JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    env = {**os.environ, **{name: str(home / name) for name in folders}}
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    NotebookClient(notebook).execute(env=env)
    for name in ("trusted", "untrusted"):
        notebook.metadata.title = name  # a signature goes by content
        nbformat.write(notebook, home / f"{name}.ipynb")
    trust = "from nbformat.sign import TrustNotebookApp as App; App.launch_instance()"
    subprocess.run([sys.executable, "-c", trust, home / "trusted.ipynb"], env=env, check=True)
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"),
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    command = [sys.executable, "-m", "jupyterlab", *options, *arguments]
    details = home / "JUPYTER_RUNTIME_DIR"  # where it writes its address, once it is listening
    with subprocess.Popen(command, cwd=home, env=env) as server:
        try:
            for _ in range(1200):
                written = "".join(path.read_text() for path in details.glob("jpserver-*.json"))
                if written.endswith("}") or server.poll() is not None:
                    break
                time.sleep(0.1)
            assert written, "JupyterLab did not start"
            yield json.loads(written)
        finally:
            server.terminate()


def open_notebook(visit, lab, name):
    address = f"{lab['url']}lab/workspaces/{name}/tree/{name}.ipynb?token={lab['token']}"
    page = visit(address, allowed=lab["url"])
    page.set_viewport_size({"width": 1300, "height": 2600})
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)
    expect(page.locator(".jp-OutputArea img").first).to_be_visible()
    return page
