"""Who is walking, from side-view silhouettes, after Zou and Wang."""
