from typing import get_args

from depthid.service.rpc.messages import AnyAnswer, AnyRequest, SeenFace

# Each tag and its fields as 0.1.0 sends them. A field marked + came later, and so needs a default.
WIRE = """Offer size format revision models; Chunk data; Commit force; Describe; Fetch edition offset +size; Peek;
BeginEnrolment; FollowEnrolment; EndEnrolment; Refused cause; Done; Wait; Challenge challenge; Wanted chunks +guarded;
Stored revision changes +notice; Holding size edition; Part data; Picture depth_mm shape camera faces;
Progress hint covered; Captured models views covered"""


def test_tags_and_field_names_stay_those_of_the_first_release():
    found = {}
    for kind in get_args(AnyRequest | AnyAnswer):
        config, names = kind.__struct_config__, kind.__struct_encode_fields__
        assert (config.tag_field, config.array_like) == ("type", False)
        required = len(names) - len(kind.__struct_defaults__)
        found[config.tag] = [*names[:required], *(f"+{name}" for name in names[required:])]
    released = {tag: fields for tag, *fields in map(str.split, WIRE.split(";"))}
    assert {tag: found.get(tag) for tag in released} == released
    assert SeenFace.__struct_encode_fields__ == ("nose", "name", "stranger", "reason")
