"""The one kind of failure that starting a switch or a lab reports."""


class SetupError(Exception):
    """Its text is a cause fit to print, with the way out where there is one."""
