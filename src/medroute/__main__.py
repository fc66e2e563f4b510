"""`python -m medroute` is the `medroute` command."""

from medroute.cli import main

raise SystemExit(main())
