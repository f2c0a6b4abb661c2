"""`python -m p4pf.cli` is `p4pf`."""

import sys

from p4pf.cli.main import main

sys.exit(main())
