"""Browsers and servers of our own. They listen on loopback alone, and do not call home."""

import contextlib
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time

from selenium import webdriver


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for argument in [
        "--headless",
        "--no-sandbox",  # which root cannot have
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]:
        options.add_argument(argument)
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    for preference in [
        "app.update.auto",
        "datareporting.healthreport.uploadEnabled",
        "datareporting.policy.dataSubmissionEnabled",
        "extensions.getAddons.cache.enabled",
        "extensions.update.enabled",
        "network.captive-portal-service.enabled",
        "network.connectivity-service.enabled",
        "toolkit.telemetry.enabled",
    ]:
        options.set_preference(preference, False)
    options.set_preference("network.dns.disabled", True)
    return webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver")))


def webkit():
    service = webdriver.WebKitGTKService(shutil.which("WebKitWebDriver"))
    return webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service)


@contextlib.contextmanager
def vs_code(folder, workspace):
    """The address at which code-server opens the workspace, and the password that it asks for."""
    settings = {
        "telemetry.telemetryLevel": "off",
        "update.mode": "none",
        "extensions.autoCheckUpdates": False,
        "extensions.autoUpdate": False,
        "extensions.ignoreRecommendations": True,
        "workbench.enableExperiments": False,
        "workbench.startupEditor": "none",
        "workbench.secondarySideBar.defaultVisibility": "hidden",
        "chat.disableAIFeatures": True,
    }
    _write(folder / "data/code-server/User/settings.json", json.dumps(settings))
    port, password = _free_port(), secrets.token_hex()
    command = [
        *("code-server", "--bind-addr", f"127.0.0.1:{port}", "--disable-proxy"),
        *("--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"),
        *("--extensions-dir", folder / "extensions", workspace),
    ]
    with _serving(command, port, folder, PASSWORD=password, EXTENSIONS_GALLERY="{}"):
        yield f"http://127.0.0.1:{port}/", password


@contextlib.contextmanager
def marimo(folder, notebook):
    """The address of marimo's editor, which runs this notebook as it opens it."""
    _write(folder / "config/marimo/marimo.toml", "[runtime]\nauto_instantiate = true\n")
    port, token = _free_port(), secrets.token_hex()
    command = [
        *(sys.executable, "-m", "marimo", "edit", notebook, "--headless", "--skip-update-check"),
        *("--host", "127.0.0.1", "--port", str(port), "--token-password", token),
    ]
    with _serving(command, port, folder):
        yield f"http://127.0.0.1:{port}/?access_token={token}"


@contextlib.contextmanager
def _serving(command, port, folder, **variables):
    homes = {f"XDG_{k.upper()}_HOME": str(folder / k) for k in ("cache", "config", "data", "state")}
    env = os.environ | homes | variables
    with subprocess.Popen(
        command, cwd=folder, env=env, stdin=subprocess.DEVNULL, start_new_session=True
    ) as server:
        try:
            while not _is_listening(port):
                assert server.poll() is None, f"{command} did not start"
                time.sleep(0.2)
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)  # with the processes that it started


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
