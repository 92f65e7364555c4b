"""`python -m alphafuse.service.cli`, for where the command is not on the PATH."""

from . import main

if __name__ == "__main__":
    raise SystemExit(main())
