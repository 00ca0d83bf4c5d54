from tests.service.conftest import broker, hall, household  # noqa: F401
