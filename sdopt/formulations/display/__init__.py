"""Shows a formulation or a composed model as its programme, in plain text or typeset."""
