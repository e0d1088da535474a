"""Training the seeds that plans lack, in shards, over the cores."""
