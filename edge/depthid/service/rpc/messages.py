"""What a laptop may ask and a board may answer, in MessagePack. Fields that a release does not know are ignored."""

from typing import Annotated

from msgspec import Meta, Struct, msgpack, structs

from depthid.identity.gallery.format import StoredView
from depthid.identity.learning.strength import RecentMatches

CHUNK_BYTES = 120 << 10  # the most data in a message: with its seal and topic, under the 128 KB that AWS IoT takes

Count = Annotated[int, Meta(ge=0, le=1 << 40)]


class Request(Struct, frozen=True, tag=True):
    """A message from a laptop. Its tag on the wire is its class name, unless it gives another."""


class Answer(Struct, frozen=True, tag=True):
    """A message from a board, tagged in the same way."""


class Refused(Answer, frozen=True):
    """The request was not carried out."""

    cause: str


class Done(Answer, frozen=True):
    """The request was carried out."""


class Wait(Answer, frozen=True):
    """The board is busy, so the laptop should send the request again."""


class Challenge(Answer, frozen=True):
    """The answer to any request that lacks the current challenge. Nothing was done."""

    challenge: bytes


class Offer(Request, frozen=True):
    """Opens a push, which goes on with its chunks and a commit."""

    size: Count
    format: int
    revision: str
    models: str


class Wanted(Answer, frozen=True):
    """The answer to `Offer`."""

    chunks: bool  # False if the board has this gallery already
    guarded: bool = False  # whether the board runs `check_push`; 0.1.0 does not


class Chunk(Request, frozen=True):
    """The next bytes of a pushed gallery."""

    data: bytes


class Commit(Request, frozen=True):
    """Asks the board to check and store the pushed gallery."""

    force: bool


class Stored(Answer, frozen=True):
    """The answer to `Commit`, once the gallery is in use."""

    revision: str
    changes: list[str]
    notice: str = ""


class Describe(Request, frozen=True):
    """Asks for `GalleryInfo`."""


class GalleryInfo(Answer, frozen=True, tag="Holding"):
    """The size and version of the board's gallery file."""

    size: Count  # 0 if there is no gallery
    edition: str  # differs once the file has been replaced


class Fetch(Request, frozen=True):
    """Asks for a `Part` of the gallery file."""

    edition: str
    offset: Count
    size: Annotated[int, Meta(ge=1, le=128 << 10)] = 128 << 10  # 0.1.0 neither sends nor heeds it


class Part(Answer, frozen=True):
    """Some bytes of the gallery file."""

    data: bytes


class PreviewRequest(Request, frozen=True, tag="Peek"):
    """Asks for a `Picture`."""


class SeenFace(Struct, frozen=True):
    """A face in a `Picture`."""

    nose: tuple[float, float, float]
    name: str | None
    stranger: bool
    reason: str | None


class Picture(Answer, frozen=True):
    """The upright depth image, thinned, and the intrinsics to match."""

    depth_mm: bytes  # little-endian uint16, deflated
    shape: tuple[int, int]
    camera: tuple[float, float, float, float]  # fx, fy, cx, cy
    faces: list[SeenFace]


class BeginEnrolment(Request, frozen=True):
    """Starts collecting views of the person at the sensor."""


class FollowEnrolment(Request, frozen=True):
    """Asks for `Progress`, or at the end for `Captured`."""


class EndEnrolment(Request, frozen=True):
    """Cancels the enrolment. A board also does so when it is no longer asked."""


class Progress(Answer, frozen=True):
    """How far an enrolment has come, and what the person should do next."""

    hint: str
    covered: tuple[str, ...]  # of `guide.DIRECTIONS`


class Captured(Answer, frozen=True):
    """The views of a finished enrolment."""

    models: str
    views: list[tuple[bytes, StoredView]]  # each with its codes
    covered: tuple[str, ...]

    def fitted(self) -> "Captured":
        """Without its last views, if their surfaces are so noisy that they do not all fit one message."""
        if len(msgpack.encode(self)) <= CHUNK_BYTES or not self.views:
            return self
        return structs.replace(self, views=self.views[:-1]).fitted()


class StoredVisit(Struct, frozen=True, array_like=True, gc=False):
    """One visit in a board's history. Its states are text, so that a later release's still decode."""

    id: str
    start: float  # Unix time
    end: float
    outcome: str
    person_id: str | None
    reason: str | None
    nearest_m: float | None
    closest_id: str | None  # the member whom an unnamed face most resembled
    came_from: str | None
    went_to: str | None


class DescribeHistory(Request, frozen=True):
    """Asks for `HistoryInfo` about the visits that ended at or after a Unix time."""

    since: float


class HistoryInfo(Answer, frozen=True):
    """Which rows of its history a board has for the time asked."""

    first: Count
    stop: Count  # one past the last row
    page_rows: Annotated[int, Meta(ge=1)]
    days: int
    review: bool
    unsaved: list[StoredVisit]  # those that the disk would not take
    notes: list[str]  # why visits may be missing


class FetchHistory(Request, frozen=True):
    """Asks for the `HistoryPage` that begins at a row."""

    since: float
    first: Count


class HistoryPage(Answer, frozen=True):
    """The visits in `page_rows` rows of the history, some of which may have been erased."""

    visits: list[StoredVisit]


class ListReview(Request, frozen=True):
    """Asks for `ReviewList`."""


class ReviewList(Answer, frozen=True):
    """The unnamed visits whose faces the board holds, oldest first."""

    enabled: bool
    visits: list[StoredVisit]


class FetchReview(Request, frozen=True):
    """Asks for the views held of one visit, as `Captured`."""

    visit: str


class DismissReview(Request, frozen=True):
    """Has the board drop the views held of one visit."""

    visit: str


class ListMatches(Request, frozen=True):
    """Asks for `MatchList`."""


class MatchList(Answer, frozen=True):
    """How strongly the board has matched each person of late."""

    people: list[RecentMatches]


class ForgetLearned(Request, frozen=True):
    """Has the board drop what it has learned of these people, or with None of everyone."""

    person_ids: frozenset[str] | None


class Forgotten(Answer, frozen=True):
    """The answer to `ForgetLearned`, once the views are off the board's disk."""

    views: Count


# Those that `RpcServer` answers itself. An extension adds others with `RpcServer.handle`.
AnyRequest = (
    Offer | Chunk | Commit | Describe | Fetch | PreviewRequest | BeginEnrolment | FollowEnrolment | EndEnrolment
)
AnyAnswer = (
    Refused | Done | Wait | Challenge | Wanted | Stored | GalleryInfo | Part | Picture | Progress | Captured
    | HistoryInfo | HistoryPage | ReviewList | MatchList | Forgotten
)  # fmt: skip
