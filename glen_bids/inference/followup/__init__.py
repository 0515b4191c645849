"""How far a finding holds: stability, cross-fitting, robustness and replication."""
