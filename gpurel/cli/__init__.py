"""The `gpurel` command. Nothing heavy is imported until a command runs, so that help comes at once."""

import signal
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any

from ._arguments import build_parser

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    # SLURM ends a job with SIGTERM. As an interrupt, that clears away what is half written.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        module = import_module("._info" if arguments.command == "info" else "._commands", __name__)
        with warnings.catch_warnings():
            warnings.showwarning = partial(_show_warning, set())
            getattr(module, arguments.command)(arguments)
    except KeyboardInterrupt:
        print("gpurel: interrupted; nothing was written.", file=sys.stderr)
        return _INTERRUPTED
    except (ValueError, TypeError, OSError, MemoryError, RuntimeError) as error:
        if arguments.debug:
            raise
        print(f"gpurel: error: {error}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGTERM, before)
    return 0


def _show_warning(shown: set[str], message: Any, category: type[Warning], *_: Any, **__: Any) -> None:
    # Other libraries' plans for their interfaces are nothing that the user of a command can act on.
    if (
        not issubclass(category, FutureWarning | DeprecationWarning | PendingDeprecationWarning)
        and str(message) not in shown
    ):
        shown.add(str(message))
        print(f"gpurel: warning: {message}", file=sys.stderr)
