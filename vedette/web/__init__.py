"""The report and the triage page: their templates, queries and server, and where decisions go."""
