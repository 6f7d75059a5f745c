"""The forms that write a spec. The editor shows them, and each kind's page module may add its own."""
