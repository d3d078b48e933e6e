import os
import tempfile

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Keep the tests' data caches out of the user's own.
_cache = tempfile.TemporaryDirectory(prefix="cloze-reader-tests-")
os.environ["CLOZE_READER_CACHE"] = _cache.name


def pytest_unconfigure():
    _cache.cleanup()
