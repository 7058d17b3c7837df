"""`python -m fp8gemm`."""

import sys

from fp8gemm._cli._commands import main

if __name__ == "__main__":
    sys.exit(main())
