"""Measures tblctl beside its peers. `make bench` runs it; spec/performance.md has the method."""

import sys
from pathlib import Path

# Jobs measure the checkout's Python package.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tools" / "python"))
