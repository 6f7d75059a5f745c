"""A pool's usage from Prometheus: its settings (`sources`), the queries (`client`), and the job (`importing`)."""
