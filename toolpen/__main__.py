import sys

from toolpen.cli import main

sys.exit(main())
