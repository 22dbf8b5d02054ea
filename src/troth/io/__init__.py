"""Tables in and out, and atomic writes."""
