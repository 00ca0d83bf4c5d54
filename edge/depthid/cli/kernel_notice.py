"""Says that the kernels are not compiled, since nothing else shows why a command is slow and large."""

import logging
from functools import cache

log = logging.getLogger(__name__)


@cache
def warn_if_not_compiled() -> None:
    from depthid.kernels.kernel import ahead_of_time_build  # which imports numpy

    if not ahead_of_time_build():
        log.warning(
            "The kernels are not compiled, so depthid starts slowly and takes about 130 MB more. "
            'Run "depthid compile" once.'
        )
