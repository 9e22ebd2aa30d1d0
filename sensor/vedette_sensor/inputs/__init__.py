"""Where packets come from: capture files, replays and interfaces."""
