"""The Phase Controller: a pure function from state, input and time to what must happen next."""
