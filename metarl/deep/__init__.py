"""What deep agents stand on: networks, one collector, and the ways to learn from its buffer."""
