class VedetteError(Exception):
    """A fault in what the user gave us. Its text is one line that names the cause."""
