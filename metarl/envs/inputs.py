"""Files that a config names. Their text, not their path, goes into a run's identity."""

from pathlib import Path

from metarl.errors import UserError

LARGEST_BYTES = 4 * 2**20


def read_input(path: str) -> str:
    file = Path(path).expanduser()
    try:
        if file.stat().st_size > LARGEST_BYTES:
            raise UserError(f"{path} is over the limit of {LARGEST_BYTES // 2**20} MiB")
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
