"""The work that is under way and what came of it. Both live here and not in a tab, so a reload loses neither."""

import itertools
import logging
import queue
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from depthid.errors import DepthidError
from depthid.identity.enrolment.guide import Progress
from depthid_tools.ui.wording import for_page

GOOD_NEWS_S = 8.0
QUESTION_S = 600.0  # after which the frames of an unanswered question are dropped

log = logging.getLogger(__name__)
_ids = itertools.count(1)


class Tone(StrEnum):
    """How a notice looks, and how long it stays."""

    GOOD = "good"  # fades
    WARNING = "warning"  # stays until it is closed
    FAILED = "failed"  # stays until it is closed, its board has changed, or the user tries something else


@dataclass(frozen=True, slots=True)
class Notice:
    """What came of an action."""

    tone: Tone
    text: str
    outdated: Callable[[], bool]
    id: int = field(default_factory=lambda: next(_ids))


class Notices:
    """The notices that still hold. `watch` gives, for a board, a test of whether it has since changed."""

    def __init__(self, watch: Callable[[str], Callable[[], bool]]) -> None:
        self._watch = watch
        self._notices: dict[int, Notice] = {}

    def post(self, tone: Tone, message: object, device: str | None = None) -> None:
        """`device` is the board whose condition caused it."""
        fades_at = time.monotonic() + GOOD_NEWS_S
        outdated = self._watch(device) if device else lambda: tone is Tone.GOOD and time.monotonic() > fades_at
        notice = Notice(tone, for_page(message), outdated)
        self._drop(lambda other: other.text == notice.text)
        self._notices[notice.id] = notice

    def current(self) -> list[dict[str, object]]:
        self._drop(lambda notice: notice.outdated())
        return [{"id": n.id, "tone": n.tone, "text": n.text} for n in self._notices.copy().values()]

    def close(self, notice_id: int) -> None:
        self._notices.pop(notice_id, None)

    def keep_only_warnings(self) -> None:
        self._drop(lambda notice: notice.tone is not Tone.WARNING)

    def _drop(self, unwanted: Callable[[Notice], bool]) -> None:
        for notice in filter(unwanted, self._notices.copy().values()):
            self.close(notice.id)


class CancelledError(DepthidError):
    """The user cancelled a task before it saved anything."""


@dataclass(frozen=True, slots=True)
class Question:
    """A choice that a task waits for. Cancelling is always a further one."""

    text: str
    choices: Mapping[str, str]  # labels, by the key that the answer carries
    id: int = field(default_factory=lambda: next(_ids))


class Task:
    """One push, pull, enrolment or review, as its thread and the page share it."""

    def __init__(self, title: str, notices: Notices, device: str | None = None) -> None:
        """`device` is the board whose sensor it uses. The page then shows no other."""
        self.title, self.notices, self.device = title, notices, device
        self.share: float | None = None
        self.progress: Progress | None = None
        self.cancelled = threading.Event()
        self._cancellable = device is not None
        self._question: Question | None = None
        self._answers: queue.SimpleQueue[tuple[str, str]] = queue.SimpleQueue()
        self._lock = threading.Lock()

    def state(self) -> dict[str, object]:
        return {
            "title": self.title,
            "device": self.device,
            "share": self.share,
            "progress": self.progress,
            "question": self._question,
            "cancellable": self._cancellable,
        }

    def report(self, share: float) -> None:
        self.share = share

    def show(self, progress: Progress) -> None:
        self.progress = progress

    def cancel(self) -> bool:
        """Whether it came in time."""
        with self._lock:
            if self._cancellable:
                self.cancelled.set()
                self._question = None
                self._answers.put(("", ""))
            return self._cancellable

    def commit(self) -> None:
        """The task calls this before it saves. Either it raises, or every later `cancel` is told it is too late."""
        with self._lock:
            if self.cancelled.is_set():
                raise CancelledError
            self._cancellable, self.progress = False, None

    def ask(self, question: Question) -> tuple[str, str]:
        """Waits for the key of a choice, and the name that was typed with it."""
        with self._lock:
            self._question, self._cancellable = question, True
        try:
            answer = self._answers.get(timeout=QUESTION_S)
        except queue.Empty:
            raise DepthidError(f"{question.text} No answer came, so nothing was saved.") from None
        self.commit()
        return answer

    def answer(self, question_id: int, choice: str, name: str) -> None:
        with self._lock:
            if not self._question or self._question.id != question_id or choice not in self._question.choices:
                raise DepthidError("That question is no longer open.")
            self._question = None
            self._answers.put((choice, name))


class TaskRunner:
    """Runs one task at a time, on a thread of its own."""

    def __init__(self) -> None:
        self.task: Task | None = None
        self._busy = threading.Lock()

    def start(self, task: Task, work: Callable[[Task], None]) -> None:
        if not self._busy.acquire(blocking=False):
            raise DepthidError("A push, pull or enrolment is still running. Wait for it to end.")
        task.notices.keep_only_warnings()
        self.task = task
        threading.Thread(target=self._run, args=(task, work), daemon=True).start()

    def _run(self, task: Task, work: Callable[[Task], None]) -> None:
        try:
            work(task)
        except (DepthidError, OSError) as error:
            if task.cancelled.is_set():
                task.notices.post(Tone.GOOD, "Cancelled. Nothing more was saved.")
            else:
                task.notices.post(Tone.FAILED, error, task.device)
        except Exception as error:  # otherwise the task would vanish as if it had worked
            log.exception("%s failed.", task.title)
            task.notices.post(Tone.FAILED, f"{task.title} failed on a fault in depthid ({type(error).__name__}).")
        finally:
            self.task = None
            self._busy.release()
