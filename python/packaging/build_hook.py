"""Has pip build the native parts of a wheel with Bazel."""

import fcntl
import os
import platform
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The first manylinux whose libgcc_s, that of GCC 12, has what Highway needs.
_GLIBC = "2_35"


class BazelHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        free_threaded = sysconfig.get_config_var("Py_GIL_DISABLED")
        if platform.system() != "Linux" or sys.implementation.name != "cpython" or free_threaded:
            raise SystemExit("error: Systola needs Linux, and a CPython that is not free-threaded")
        stable_abi = sys.version_info >= (3, 12)
        script = Path(self.root, "python", "packaging", "bundle.py")
        # Builds of one checkout stage the same files. The lock lasts until this process ends.
        fcntl.flock(os.open(script, os.O_RDONLY), fcntl.LOCK_EX)
        command = [sys.executable, str(script), *([] if stable_abi else ["--this-python"])]
        # pip's PYTHONPATH hides the packages of every Python that the build starts.
        environment = os.environ | {"PYTHONPATH": ""}
        done = subprocess.run(
            command, env=environment, stdout=subprocess.PIPE, text=True, check=False
        )
        if done.returncode != 0:
            raise SystemExit(done.returncode)
        if version != "editable":
            for made in done.stdout.splitlines():
                build_data["force_include"][made] = f"systola/{Path(made).name}"
        abi = "cp312-abi3" if stable_abi else "cp311-cp311"
        build_data["tag"] = f"{abi}-manylinux_{_GLIBC}_{platform.machine()}"
        build_data["pure_python"] = False
