"""Background job handlers. Each calls the model, then commits one idempotent transaction."""
