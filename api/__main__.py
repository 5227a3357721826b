from tfport.cli import run

raise SystemExit(run())
