"""Stands between an OpenAI client and its server, and checks each answer on the way back."""
