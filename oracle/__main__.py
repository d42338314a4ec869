import os
import sys

if __name__ == "__main__":
    # `python -m` puts the current folder first, where a user's `array.py` would hide Python's own.
    if sys.path[0] == os.getcwd():
        sys.path.append(sys.path.pop(0))

    from .cli import main

    sys.exit(main())
