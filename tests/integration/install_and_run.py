"""Install the browsers and hosts that are missing, and test the pages in them.

It is for Debian, with micromamba on the PATH. Arguments go to pytest. The tests' file is not named
test_*.py, so that the ordinary test run does not collect it.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

# Each program, and the Debian package that has it.
FROM_DEBIAN = {
    "chromedriver": "chromium-driver",
    "firefox-esr": "firefox-esr",
    "WebKitWebDriver": "webkit2gtk-driver",
    "xvfb-run": "xvfb",
    "xauth": "xauth",
    "npm": "npm",
}
FROM_CONDA_FORGE = ["code-server", "geckodriver"]
CONDA_PREFIX = Path(sys.prefix, "share", "integration")


def install() -> None:
    if missing := [name for program, name in FROM_DEBIAN.items() if not shutil.which(program)]:
        apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
        subprocess.run([*apt, "update", "-qq"], check=True)
        subprocess.run([*apt, "install", "-y", "-qq", *missing], check=True)
    if not all(map(shutil.which, FROM_CONDA_FORGE)):
        create = ["micromamba", "create", "-y", "-q", "-p", CONDA_PREFIX]
        subprocess.run([*create, "-c", "conda-forge", *FROM_CONDA_FORGE], check=True)


if __name__ == "__main__":
    if sys.platform != "linux":
        sys.exit("The integration tests run on Debian Linux.")
    os.environ["PATH"] = f"{CONDA_PREFIX / 'bin'}:{os.environ['PATH']}"  # code-server's own node
    try:
        install()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Set-up needs Debian's apt-get, and micromamba on the PATH. It failed: {error}")
    tests = Path(__file__).with_name("pages_in_hosts.py")
    pytest = [sys.executable, "-m", "pytest", tests, *sys.argv[1:]]
    sys.exit(subprocess.run(["xvfb-run", "-a", "-s", "-screen 0 1400x900x24", *pytest]).returncode)
