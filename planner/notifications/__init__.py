"""Mail and webhooks.

An event is written to the outbox in its own transaction (`outbox`), with a delivery for each receiver. A thread in
each worker (`sender`) claims those (`deliveries`) and sends them (`channels`), so that no job waits for a receiver.
"""
