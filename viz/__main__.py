"""`python -m chalkgrad.viz` is the `chalkgrad` command."""

import sys

from .command import main

sys.exit(main())
