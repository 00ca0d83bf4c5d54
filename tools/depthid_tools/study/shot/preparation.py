"""From a scene's points to a face in the template's frame: crop, drop loose clusters, rigid ICP (sections 2.2.3-5)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from depthid.kernels.arrays import F32x1, F32x2
from depthid.vision.face import Pose
from depthid_tools.study.arrays import Floats
from depthid_tools.study.clouds.normals import normals_and_curvature
from depthid_tools.study.clouds.sampling import voxel_centroids
from depthid_tools.study.clouds.sift import sift_keypoints

# The thesis gives its cube an edge of 0.1 m, but counts 46 full patches of 2 cm in it, which takes about 0.16 m.
CROP_HALF_EDGE = 0.08
CROP_CENTRE = np.array([0.0, -0.01, 0.02])  # in the face's frame: between brow and chin, behind the tip of the nose
CLUSTER_GAP = 2.2  # times the cloud's resolution
CLUSTER_POINTS = 1000
ICP_LEAF = 0.008
ICP_ITERATIONS = 50
REJECT_MSE, TARGET_MSE = 0.00035, 0.0001  # square metres: before the first step, and to stop at
THIN_LEAF = 0.003  # PFH's time grows with the square of the density


@dataclass(frozen=True)
class StudyCloud:
    """An aligned face. The origin is the low corner of the template's box, as in the thesis's equation 2.3."""

    points: F32x2
    viewpoint: tuple[float, float, float]

    @cached_property
    def planes(self) -> tuple[F32x2, F32x1]:
        """Normals and curvature."""
        return normals_and_curvature(self.points, viewpoint=self.viewpoint)

    @cached_property
    def sift(self) -> F32x2:
        return sift_keypoints(self.points, self.planes[1])

    @cached_property
    def thinned(self) -> "StudyCloud":
        return StudyCloud(voxel_centroids(self.points, THIN_LEAF), self.viewpoint)


def from_scene(points: F32x2, pose: Pose, template: F32x2) -> StudyCloud | None:
    """The face at `pose` among a frame's points, or None if ICP rejects it. `template` is in the face's frame."""
    inside = np.abs(points - (pose.rotation @ CROP_CENTRE + pose.nose)).max(axis=1) < CROP_HALF_EDGE
    face = main_clusters((points[inside] - pose.nose) @ pose.rotation)
    return _aligned(face, -pose.nose @ pose.rotation, template)


def from_crop(points: F32x2, template: F32x2) -> StudyCloud | None:
    """The same for a face that was cropped and turned to the front already, as the thesis stored them."""
    face = main_clusters(points.astype(np.float64))
    return _aligned(face - face.mean(axis=0) + template.mean(axis=0), np.array([0, 0, -1.0]), template)


def main_clusters(points: Floats) -> Floats:
    """The Euclidean clusters of 1,000 points or more. The largest always stays: a far face has fewer than that."""
    if len(points) < 2:
        return points
    tree = KDTree(points)
    resolution = tree.query(points, 2)[0][:, 1].mean()
    pairs = tree.query_pairs(CLUSTER_GAP * resolution, output_type="ndarray")
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(len(points), len(points)))
    _, cluster = connected_components(graph, directed=False)
    sizes = np.bincount(cluster)
    kept: Floats = points[sizes[cluster] >= min(CLUSTER_POINTS, sizes.max())]
    return kept


def rigid_icp(points: Floats, template: F32x2, target_mse: float = TARGET_MSE) -> tuple[Floats, Floats] | None:
    """The rotation and shift that take `points` on to the template, or None if they start too far from it."""
    source, tree = voxel_centroids(points.astype(np.float32), ICP_LEAF).astype(np.float64), KDTree(template)
    rotation, shift, centre = np.eye(3), np.zeros(3), source.mean(axis=0)
    for _ in range(ICP_ITERATIONS):
        distances, closest = tree.query(source @ rotation.T + shift)
        error = np.mean(distances**2)
        if error > REJECT_MSE:  # no step raises the error, so only the start can fail this
            return None
        if error <= target_mse:
            break
        target = template[closest]
        rotation = Rotation.align_vectors(target - target.mean(axis=0), source - centre)[0].as_matrix()
        shift = target.mean(axis=0) - rotation @ centre
    return rotation, shift


def _aligned(points: Floats, viewpoint: Floats, template: F32x2) -> StudyCloud | None:
    motion = rigid_icp(points, template) if len(points) > 3 else None
    if motion is None:
        return None
    rotation, shift = motion[0], motion[1] - template.min(axis=0)
    x, y, z = (rotation @ viewpoint + shift).tolist()
    return StudyCloud((points @ rotation.T + shift).astype(np.float32), (x, y, z))
