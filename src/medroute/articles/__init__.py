"""Articles as people have them (text, Markdown, JATS, PDF), turned into text with known sections."""
