"""A shop whose migrations the tests run. libpq's variables say where its database is."""

INSTALLED_APPS: list[str] = ["shop"]
DATABASES: dict[str, dict[str, str]] = {
    "default": {"ENGINE": "django.db.backends.postgresql", "NAME": "shop"}
}
