"""A small process between detlint and the command, which outlives a detlint that is killed.

It starts the command under the guard, and ends the run when it is told to or its line to detlint
closes. It uses only the standard library, so that it starts quickly.
"""
