"""Calls one function in a process of its own. The clock starts after its module's imports."""

import importlib
import json
import sys
import time

if __name__ == "__main__":
    module, name, arguments = sys.argv[1:]
    function = getattr(importlib.import_module(module), name)
    start = time.perf_counter()
    value = function(*json.loads(arguments))
    print(json.dumps({"seconds": time.perf_counter() - start, "value": value}, default=str))
