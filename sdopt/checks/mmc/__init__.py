"""Checks of maximum margin clustering (Valizadegan and Jin's slides)."""
