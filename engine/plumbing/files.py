"""Writing a file whole or not at all."""

import os
import shutil
from pathlib import Path


def write_file(path: str | os.PathLike[str], content: str | bytes) -> Path:
    """Write beside the target and then swap, so that a failure leaves any old file as it was."""
    given = Path(path).expanduser()
    target = given.resolve()  # through a link, which would otherwise be replaced
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"cannot write {given}: the folder {given.parent} does not exist, so create it first"
        )
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {given}: it is a folder, so add a file name")
    draft = target.with_name(f".chalkgrad-{os.urandom(4).hex()}.tmp")
    try:
        if target.exists():
            target.open("ab").close()  # a swap would replace even a file that is read-only
        with draft.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise type(error)(f"cannot write {given}: {error.strerror or error}") from None
    finally:
        draft.unlink(missing_ok=True)
    return given
