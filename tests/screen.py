"""A private X server for real windows."""

import subprocess


def start_xvfb():
    """Returns the value for DISPLAY. The server ends with its last client, because Qt cannot outlive it."""
    command = ["Xvfb", "-displayfd", "1", "-terminate", "-nolisten", "tcp", "-dpi", "96", "-screen", "0", "1280x720x24"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    _SERVERS.append(server)
    return f":{int(server.stdout.readline())}"


_SERVERS = []
