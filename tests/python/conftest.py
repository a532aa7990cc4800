"""Makes the property tests seeded and quick: every new expression costs a compile."""

from hypothesis import HealthCheck, settings

settings.register_profile(
    "treadle",
    max_examples=60,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("treadle")
