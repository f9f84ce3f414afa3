"""The Investigation Store, on SQLite or PostgreSQL."""
