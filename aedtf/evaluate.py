"""`python -m aedtf.evaluate` is `aedtf evaluate`."""

import sys

from aedtf.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
