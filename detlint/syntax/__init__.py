"""From bytes to summaries. Only this package imports libcst, and only when it has to parse."""
