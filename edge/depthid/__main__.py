from depthid.cli.main import main

raise SystemExit(main())
