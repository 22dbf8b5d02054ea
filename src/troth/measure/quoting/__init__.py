"""Verbatim quotes as a measurement, and the audit of quotation marks and citation marks."""
