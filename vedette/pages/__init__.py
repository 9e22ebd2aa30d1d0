"""The report and the triage page, which share the view of an incident."""
