"""Keeps each Python process of an engine on this machine. It refuses any other host, and notes that it was asked."""

import os
import sys

LOCAL = {None, "", "localhost", "127.0.0.1", "::1", os.uname().nodename}


def watch(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in LOCAL:
        with open(os.environ["REFUSED_HOSTS"], "a") as notes:  # noqa: PTH123
            print(host, file=notes)
        raise PermissionError(f"{host} is not this machine")


sys.addaudithook(watch)
