"""What all kinds of agent build on: `PolicyAgent`, and wrappers around a policy."""
