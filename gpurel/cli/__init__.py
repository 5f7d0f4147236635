"""The `gpurel` command. Nothing heavy is imported until a command runs, so that help comes at once."""

import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from ._arguments import build_parser
from ._messages import Log, with_flags

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    arguments = build_parser().parse_args(argv)
    arguments.log, arguments.argv = Log(set(vars(arguments))), argv
    # SLURM ends a job with SIGTERM. As an interrupt, that clears away what is half written.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        module = import_module("._info" if arguments.command == "info" else "._commands", __name__)
        with arguments.log.listening():
            getattr(module, arguments.command)(arguments)
    except KeyboardInterrupt:
        print("gpurel: interrupted; nothing was written.", file=sys.stderr)
        return _INTERRUPTED
    except (ValueError, TypeError, OSError, MemoryError, RuntimeError) as error:
        if arguments.debug:
            raise
        print(f"gpurel: error: {with_flags(str(error), arguments.log.options)}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGTERM, before)
    return 0
