#!python
"""A wheel's `tenon` on the PATH. The real command lies in the package, beside its library."""

import importlib.metadata
import os
import sys

command = str(importlib.metadata.distribution("tenon-matrix").locate_file("tenon/bin/tenon"))
os.execv(command, ["tenon", *sys.argv[1:]])
