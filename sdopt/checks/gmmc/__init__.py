"""Checks of generalised MMC and kernel learning (Valizadegan and Jin's slides)."""
