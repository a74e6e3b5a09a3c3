from edge_tracker.cli.main import main

raise SystemExit(main())
