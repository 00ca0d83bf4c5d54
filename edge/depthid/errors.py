"""The root of every error that a user can cause and mend."""


class DepthidError(Exception):
    """Its message is one line: what was wrong, where, and what to do."""
