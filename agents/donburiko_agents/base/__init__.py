"""What all kinds of agent build on: `PolicyAgent`, wrappers, card counting, and files."""
