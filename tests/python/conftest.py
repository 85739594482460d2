import importlib.util
import os
import signal

# Before JAX starts: devices for the sharded tests, and never a search for a TPU.
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "4"

# A background job starts with Ctrl-C ignored, and the tests that send it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

collect_ignore = [] if importlib.util.find_spec("torchax") else ["pytorch"]
