from tests.tools.remote.house import family, house  # noqa: F401
