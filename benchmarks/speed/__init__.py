"""`make bench`: the services on PostgreSQL with durability on, each figure beside its target."""
