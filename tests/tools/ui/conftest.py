from tests.tools.remote.household import family, house  # noqa: F401
