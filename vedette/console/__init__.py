"""The triage page: its queries, its server, and where its decisions go."""
