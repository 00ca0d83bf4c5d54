"""Run by the installer in a new release, before any service is switched to it. Takes settings files to check."""

import sys
from pathlib import Path

from depthid.errors import DepthidError
from depthid.identity.enrolment.collect import ViewCollector
from depthid.identity.enrolment.enrol import enrol
from depthid.identity.models import Models
from depthid.identity.people import Roster
from depthid.identity.pipeline import Recogniser
from depthid.kernels.kernel import require_kernels
from depthid.sensors import kinect, libfreenect, realsense
from depthid.sensors.clip import Clip
from depthid.sensors.sources import is_live, open_clips
from depthid.service.settings import load_settings

FACES = Path(__file__).with_name("test-faces")  # two simulated people


def check_recognition() -> None:
    models = Models.load()
    (member,), (stranger,) = open_clips(FACES / "member"), open_clips(FACES / "stranger")
    collector = ViewCollector(models)
    collector.watch([member])
    roster = Roster.of([enrol(models, [], "member", collector.views())])

    def names_in(clip: Clip) -> set[str | None]:
        pipeline = Recogniser(models, roster)
        return {
            each.person.name if each.person else None for frame in clip.frames() for each in pipeline.observe(frame)
        }

    if "member" not in names_in(member) or names_in(stranger) != {None}:
        raise DepthidError("the test faces were not told apart.")


def check_settings(file: Path) -> None:
    settings = load_settings(file, {"device": file.stem})
    if is_live(settings.source):
        match open_clips(settings.source, settings.camera)[0]:  # which loads a plug-in
            case kinect.Kinect():
                libfreenect.library()
            case realsense.RealSense():
                realsense.library()


def main() -> None:
    import systemd.daemon  # noqa: F401

    import depthid.service.process  # noqa: F401

    try:
        require_kernels()
        for file in sys.argv[1:]:
            check_settings(Path(file))
        check_recognition()
    except DepthidError as error:
        sys.exit(f"self-test: {error}")


if __name__ == "__main__":
    main()
