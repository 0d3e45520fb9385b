"""The overview of many audits, which `evalsteps status` shows."""
