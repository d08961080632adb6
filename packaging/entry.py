"""The entry point of a bundle."""

import os
import sys

from regdesk.__main__ import main

if sys.stdout is None:  # a windowed executable on Windows has no standard streams
    sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115

sys.exit(main())
