"""What the reports' terms mean. A page explains those that it uses."""

import re

# The term, a pattern that finds it, and its meaning.
_TERMS = (
    ("Ablation", "ablation", "A run with one part left out, to see what that part is worth."),
    ("Calibration", "calibration", "Of confidence: whether 90% is right 9 times in 10. Of a sensor: its geometry."),
    ("Camera file", "camera file", "It gives the sensor's focal length and depth unit, which set a face's size."),
    ("CMC", "CMC|cumulative match", "Cumulative match curve: how often the right person is among the closest few."),
    ("Components", "components", "How many numbers are kept to describe a face."),
    ("Condition", "condition", "One of a person's recordings, such as a day or a pose."),
    ("Confidence", "confidence", "How sure depthid says it is of the person that it finds closest."),
    ("Confusion matrix", "confusion matrix", "How often each person's frames were closest to each person."),
    ("DET", "(?-i:DET)", "Detection error trade-off: a higher bar accepts fewer strangers and fewer members."),
    ("Enrol", "enrol", "To store a person's face under their name."),
    ("Equal error rate", "equal error", "The error at the score that refuses members as often as it accepts others."),
    ("Expected calibration error", "expected calibration", "The mean gap between confidence and truth. 0 is best."),
    ("Expert", "experts?", "A classifier for one region of the face."),
    (
        "F1",
        "F1",
        "One figure for both missed and mistaken frames; 100% is best. Micro counts each frame alike, and macro each "
        "person.",
    ),
    ("Found", "found", "A face was detected in the frame, whoever it is."),
    ("Frame", "frame", "One depth image. A sensor gives 30 a second."),
    ("Gallery", "galler", "Everyone who is enrolled."),
    ("Household", "household", "The people who are enrolled together in one trial."),
    ("int8, float32", "int8", "A face's numbers stored in one byte each, or unrounded in four."),
    (
        "Interval",
        "",
        'In "9 of 10; 60% to 98%", the range in which the true rate lies with 95% confidence. "Over 11 people" means '
        "that it allows for one person's trials being alike, so it narrows only with more people.",
    ),
    ("KFLD", "KFLD", "Kernel Fisher linear discriminant, a classifier of whole faces. Sigma is its kernel's width."),
    ("KNN", "KNN", "K nearest neighbours: the answer comes from the K most similar stored examples."),
    ("Landmark", "landmark", "A position, such as the tip of the nose, that is marked on a frame beforehand."),
    ("Median", "median", "The middle value: half are lower, and half are higher."),
    ("Member", "member", "Someone who is enrolled."),
    ("Model-labelled", "model-labelled", "Labelled by an AI model, not by a person."),
    ("Named", "named", "Given their own name. Any other name is a wrong name."),
    ("One shot", "one shot", "How often the right person is closest when everyone is enrolled from a single frame."),
    ("Pairs", "pairs?", "Everyone is enrolled from one condition and tested on another, for each such pair."),
    ("Rank", "rank", "The right person's place when everyone is sorted by likeness. Rank 1 is the closest."),
    ("Score", "score", "How much likelier a face is to be one member's than a stranger's, as a logarithm."),
    ("SHOT", "(?-i:SHOT)", "Signature of Histograms of Orientations, which describes the 3D shape around a point."),
    ("Stranger", "stranger", "Someone who is not enrolled, and so must get no name."),
    ("SVM", "SVM", "Support vector machine, a classifier."),
    ("Unknown", "unknown", "The event that announces a stranger. For a member it is a false alarm."),
    ("Visit", "visit", "One stay in front of the sensor, judged over all its frames."),
    ("Wrong name", "wrong(ly)? name", "A stranger gets any name, or a member gets another's. It is the worst error."),
)


def terms_in(text: str) -> dict[str, str]:
    return {term: meaning for term, pattern, meaning in _TERMS if re.search(rf"\b(?:{pattern})", text, re.IGNORECASE)}
