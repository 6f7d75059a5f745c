"""What lies around a result: the same job with one thing varied, or taken apart. The pages draw these."""
