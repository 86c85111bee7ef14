"""`python -m chalkgrad.viz` is the `chalkgrad` command."""

import sys

from .command.main import main

sys.exit(main())
