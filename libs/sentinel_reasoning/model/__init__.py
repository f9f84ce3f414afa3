"""The model reasoner. Only the investigator imports it, and only when a model is configured."""
