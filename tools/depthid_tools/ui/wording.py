"""Rewords the advice in the library's messages, which names commands and topics, for someone who has only the page.

Boards send their messages as text, and may run an earlier release, so this goes by the words and not by a type.
"""

import re

_PAIRING_STRING = "Get a new pairing string from the board (see Pairing in the manual), and use Add a board."
_NO_ANSWER = "Check its power and network. If it has never answered, check this login's rights at the broker."
_REWORDINGS = (
    (r'Run "depthid keygen" there and pair\.', _PAIRING_STRING),
    (r'Pair again, with the line that "depthid keygen --keep" prints there\.', _PAIRING_STRING),
    (r'"depthid keygen" prints it\.', "The board's installer shows it at the end."),
    (r'Run "depthid doctor"( there)?', "Check the sensor's cable and power"),
    (r'run "depthid doctor" on the board', "check the sensor's calibration"),
    (r'"depthid gallery undo" brings', "Undo, above the people, brings"),
    (r'Use "depthid gallery restore BACKUP", or push an undamaged copy\.', "An undamaged copy must replace it."),
    (r'Merge them with "depthid pull", or overwrite them with "push --force"\.', "Push again to merge them."),
    (r'To bring back .*, run "depthid gallery restore FILE".*Then push again\.', "Remove them here too, and push."),
    (r"--never-name would stop", "That would stop"),
    (r"(To change that|If it is meant): depthid gallery never-name .* o(n|ff)\b", r"\1, use the switch on their card."),
    (r"Remove them there too, with --gallery\.", "Choose that board, and remove them there too."),
    (r"Set ca_file to the authority that signed it\.", "Pair again, with the certificate of its authority."),
    (r"Check (its name|that it runs), and that the (broker's )?ACL .*?(#|/response)\.", _NO_ANSWER),
    (r"Turn its pause switch off", "Press Resume, above"),
    (r'"topic write depthid/\S+"', "the right to pause boards"),
    (r"depthid/[\w-]+/(request/)?#: ", ""),
    (r'(?<=\. )[^.]*("depthid [a-z]+|with --force)[^.]*\.', ""),  # any other advice that needs a terminal
)


def for_page(message: object) -> str:
    text = str(message)
    for pattern, replacement in _REWORDINGS:
        text = re.sub(pattern, replacement, text)
    return text.strip()
