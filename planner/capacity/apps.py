from django.apps import AppConfig


class CapacityConfig(AppConfig):
    name = "planner.capacity"

    def ready(self) -> None:
        from hardware_catalog.services import prices_changed
        from planner.capacity.rates import follow_catalog

        prices_changed.connect(follow_catalog)
