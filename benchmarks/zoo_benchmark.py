"""What it costs to estimate a training step of the zoo's models at full size, imports included.

Usage: zoo_benchmark.py [MODEL...|all]; the default is llama.
"""

import json
import os
import subprocess
import sys
import time

from systola import zoo

COMMAND = (sys.executable, "-c", "import _systola_command as c; c.main()", "zoo", "estimate")


def measure(model: str) -> None:
    start = time.perf_counter()
    with subprocess.Popen(
        [*COMMAND, model, "--training", "--json"], stdout=subprocess.PIPE
    ) as child:
        assert child.stdout is not None
        printed = child.stdout.read()
        _, status, used = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{model} failed")
    report = json.loads(printed)
    print(
        f"{model:16}{report['parameters'] / 1e6:12,.1f}{1e3 * report['device_seconds']:12,.2f}"
        f"{report['peak_hbm_bytes'] / 2**30:10.2f}{time.perf_counter() - start:9.1f}"
        f"{used.ru_utime + used.ru_stime:8.1f}{used.ru_maxrss * 1024 / 1e9:9.2f}",
        flush=True,
    )


if __name__ == "__main__":
    print(f"{'':28}{'modelled, on a v4':>22}{'the estimate itself':>26}")
    print(
        f"{'model':16}{'M weights':>12}{'device ms':>12}{'HBM GiB':>10}   wall s   CPU s  peak GB"
    )
    for name in zoo.names() if sys.argv[1:] == ["all"] else sys.argv[1:] or ["llama"]:
        measure(name)
