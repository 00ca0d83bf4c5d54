"""What is plugged in, as Linux lists it. Nothing here opens a device."""

from dataclasses import dataclass
from pathlib import Path

KINECT_CAMERA, KINECT_1414_MOTOR = "045e:02ae", "045e:02b0"
KINECT_FOR_WINDOWS_CAMERA, KINECT_HUB = "045e:02bf", "045e:02c2"
KINECT_AUDIO = ("045e:02ad", "045e:02be", "045e:02c3", "045e:02bb")
KINECT_V2 = ("045e:02c4", "045e:02d8")
KINECT_1414_RELEASE = "010b"  # the only way to tell its camera from the 1473's
REALSENSE_IN_RECOVERY = ("8086:0adb", "8086:0adc")


@dataclass(frozen=True)
class UsbDevice:
    """One USB device, read through its folder in sysfs."""

    folder: Path
    root: Path

    @property
    def id(self) -> str:
        return f"{self.attribute('idVendor')}:{self.attribute('idProduct')}"

    @property
    def hub(self) -> str:
        """The port of the hub that it is plugged into: `1-1.3` for `1-1.3.2`."""
        return self.folder.name.rpartition(".")[0]

    @property
    def may_suspend(self) -> bool:
        """The kernel's webcam driver sets `control` back to auto, but a negative delay still keeps a device awake."""
        delay_ms = self.attribute("power/autosuspend_delay_ms")
        return self.attribute("power/control") == "auto" and not delay_ms.startswith("-")

    @property
    def nodes(self) -> list[Path]:
        """The files in /dev through which a driver reaches it."""
        bus, number = self.attribute("busnum"), self.attribute("devnum")
        videos = sorted(self.root / "dev" / video.name for video in self.folder.glob("*/video4linux/video*"))
        return [self.root / "dev/bus/usb" / bus.zfill(3) / number.zfill(3), *videos]

    def attribute(self, name: str) -> str:
        try:
            return (self.folder / name).read_text(errors="replace").strip()
        except OSError:  # it has none, or was unplugged just now
            return ""


def attached(root: Path = Path("/")) -> list[UsbDevice]:
    return [UsbDevice(file.parent, root) for file in sorted(root.glob("sys/bus/usb/devices/*/idVendor"))]
