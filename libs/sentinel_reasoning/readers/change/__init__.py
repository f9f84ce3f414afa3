"""Change: what is different from before? Whether it did harm is for the ranking to say."""

from ...estate.gather import surroundings
from ...scene import Scene
from . import objects, releases, versions


async def read(scene: Scene) -> None:
    await releases.read(scene)
    await versions.read(scene)
    objects.read(scene, await scene.view(surroundings))
