"""Files that wait between the preview of an import and its confirmation."""
