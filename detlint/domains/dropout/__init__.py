"""Dropout that can run in eval mode: functions, layers and hand-written masks."""
