#!/usr/bin/env python3
"""Stops depthid and removes it. Settings, keys and galleries stay, unless --purge is given."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

HOME, SETTINGS, STATE = Path("/opt/depthid"), Path("/etc/depthid"), Path("/var/lib/depthid")
COMMAND = HOME / "current/bin/depthid"
ENABLED = Path("/etc/systemd/system/multi-user.target.wants")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--purge", action="store_true", help="also erase settings, keys and everyone enrolled")
    args = parser.parse_args()
    if os.geteuid():
        sys.exit("uninstall: run this with sudo.")
    subprocess.run(["systemctl", "stop", "depthid@*.service"], check=True)
    for settings in SETTINGS.glob("*.toml") if args.purge else ():  # while the broker's login is still there
        if not COMMAND.exists() or subprocess.run([COMMAND, "retire", settings.stem], check=False).returncode:
            print(f'Names may remain on the broker. Run "depthid retire {settings.stem}" on the laptop.')
    listed = HOME / "files.txt"  # the installer's record of what it put outside its own folder
    for file in (*ENABLED.glob("depthid@*.service"), *(listed.read_text().split() if listed.exists() else ())):
        Path(file).unlink(missing_ok=True)
    for folder in (HOME, Path("/run/depthid"), *((SETTINGS, STATE) if args.purge else ())):
        if folder.exists():
            shutil.rmtree(folder)
    subprocess.run(["systemctl", "daemon-reload"], check=True)
    if args.purge:
        subprocess.run(["userdel", "depthid"], check=False, capture_output=True)  # it may be gone already
        print("depthid is removed, with its settings, keys and galleries.")
    else:
        print(f"depthid is removed. Settings and keys remain in {SETTINGS}, and enrolled faces in {STATE}.")


if __name__ == "__main__":
    main()
