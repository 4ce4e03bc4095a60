"""Results laid out for people: one document model and its renderers."""
