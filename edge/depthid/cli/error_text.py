"""Words an error for the terminal."""

from collections.abc import Collection

# Any other first word may be a file's, a board's or a person's name, whose case must stay.
_OPENERS = ("a", "an", "the", "this", "no", "cannot", "could", "there", "unknown", "several", "source", "compiling")


def error_text(error: Exception, typed: Collection[str] = ()) -> str:
    """A sentence, with a capital and a full stop unless a name or a command to copy stands there.

    `typed` has the words of the command line.
    """
    text = str(error)
    if isinstance(error, OSError) and error.strerror:
        text = f"Cannot use {error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    first = text.partition(" ")[0]
    if first in _OPENERS and first not in typed:
        text = text[0].upper() + text[1:]
    ends_in_command = ": depthid " in text or ": sudo " in text
    return text if ends_in_command or text.rstrip('"').endswith((".", "?")) else f"{text}."
