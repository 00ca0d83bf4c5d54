"""The root of every error that a user can cause and mend."""


class DepthidError(Exception):
    """Its message is one line: what was wrong, where, and what to do."""

    def __reduce__(self) -> tuple[object, ...]:
        """For worker processes. A subclass's constructor may take other arguments than its message."""
        return type(self).__new__, (type(self), *self.args), self.__dict__
