"""The checks that a gallery must pass before it takes another's place. They need only the two manifests."""

from collections.abc import Collection, Sequence

from depthid.errors import DepthidError
from depthid.identity.gallery.diff import returning, summary, unseen
from depthid.identity.gallery.manifest import Manifest, named_tombstone


class LossError(DepthidError):
    """A change would drop more than half of a gallery's people."""

    def __init__(self, dropped: Sequence[str], total: int) -> None:
        self.loss = f"This would remove {len(dropped):,} of the gallery's {total:,}: {summary(dropped)}."
        super().__init__(f"{self.loss} Nothing was changed. If that is meant, run the command again with --force.")


def check_loss(old: Manifest, new: Manifest, named: Collection[str] = ()) -> None:
    """Refuses to drop more than half of the people. Those whose ids are in `named` were removed by name."""
    excused = {entry.id for entry in new.people}.union(named)
    dropped = [entry.name for entry in old.people if entry.id not in excused]
    if 2 * len(dropped) > len(old.people):
        raise LossError(dropped, len(old.people))


def check_push(held: Manifest, pushed: Manifest, *, whole: bool = True) -> None:
    """Refuses a push that would undo what a board holds. If that is not `whole`, only its removals count."""
    missed = unseen(pushed, held)
    refusal = f"It has changes that this gallery has not seen: {summary(missed)}."
    if names := returning(pushed, held):
        # A pull would delete these people from the pushed gallery, which may be the only backup.
        raise DepthidError(
            f'{refusal} To bring back {summary(names)}, run "depthid gallery restore FILE" with this gallery as FILE. '
            'To let them go, run "depthid gallery remove NAME". Then push again.'
        )
    if not whole:
        return
    if missed:
        raise DepthidError(f'{refusal} Merge them with "depthid pull", or overwrite them with "push --force".')
    check_loss(held, pushed, [entry.id for entry in held.people if named_tombstone(entry.id) in pushed.removed])
