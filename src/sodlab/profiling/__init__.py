"""What a network costs: its parameters, MACs, latency and peak memory."""
