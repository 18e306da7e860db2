from petgui.cli.main import main

raise SystemExit(main())
