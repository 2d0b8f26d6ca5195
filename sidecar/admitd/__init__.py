"""admitd decides whether an AI agent's tool call may run."""
