from tfport.cli import main

raise SystemExit(main())
