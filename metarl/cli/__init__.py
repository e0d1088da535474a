"""The `metarl` command. A subcommand is a module here with a `main(arguments)`."""

import atexit
import gc
import sys
from importlib import import_module

from metarl.errors import INTERRUPTED, UserError, one_line

SUBCOMMANDS = ("reproduce", "status", "prune", "compare", "play", "export", "dashboard")


def main() -> None:
    atexit.register(gc.freeze)  # or Python spends a second collecting torch's objects as it leaves
    arguments = sys.argv[1:]
    command = arguments.pop(0) if arguments and arguments[0] in SUBCOMMANDS else "train"
    if command == "train":
        gc.disable()  # until the imports are done: collecting among them frees nothing
    try:
        import_module(f"metarl.cli.{command}").main(arguments)
    except (UserError, OSError) as error:
        sys.exit(f"metarl: {one_line(error)}")
    except KeyboardInterrupt:
        print(INTERRUPTED, file=sys.stderr)
        sys.exit(130)
    finally:
        gc.enable()
