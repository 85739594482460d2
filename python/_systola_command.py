"""The `systola` command. It is outside the package so that it starts without importing NumPy."""

import os
import signal
import sys


def _zoo(arguments: list[str]) -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ["JAX_PLATFORMS"] = "cpu"  # JAX only lowers, and must not look for a TPU.
    from systola import Error

    try:
        from systola.zoo._command import main
    except Error as missing:
        print(missing, file=sys.stderr)
        return 1
    return main(arguments)


def main() -> None:
    # Python ignores these two, and the binary would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    if sys.argv[1:2] == ["zoo"]:
        sys.exit(_zoo(sys.argv[2:]))
    binary = os.path.join(os.path.dirname(__file__), "systola", "_bundle", "bin", "systola")
    os.execv(binary, ["systola", *sys.argv[1:]])
