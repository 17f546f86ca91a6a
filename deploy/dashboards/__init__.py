"""The source of the Grafana dashboards. `make dashboards` writes their JSON."""

import warnings

# The SDK prefers a newer schema. The classic one is what every Grafana can provision and import.
warnings.filterwarnings("ignore", "Prefer using dashboardv2", DeprecationWarning)
