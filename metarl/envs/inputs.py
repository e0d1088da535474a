"""Files that a config names. Their text, not their path, goes into a run's identity."""

import stat
from pathlib import Path

from metarl.errors import UserError

LARGEST_BYTES = 4 * 2**20


def read_input(path: str) -> str:
    file = Path(path).expanduser()
    try:
        if not stat.S_ISREG(file.stat().st_mode):  # opening a pipe would wait for ever
            raise UserError(f"{path} is not a regular file")
        with file.open(encoding="utf-8-sig") as opened:
            text = opened.read(LARGEST_BYTES + 1)  # some files are longer than they say
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if len(text) > LARGEST_BYTES:
        raise UserError(f"{path} is over the limit of {LARGEST_BYTES // 2**20} MiB")
    return text
