"""Complaint: what does it say is wrong? The system's own words are kept."""

from ...estate.gather import surroundings
from ...scene import Scene
from . import logs, objects, workloads


async def read(scene: Scene) -> None:
    around = await scene.view(surroundings)
    async for entity in scene.each(around.estate.entities.values()):
        workloads.read(scene, around, entity)
        objects.read(scene, around, entity)
    await workloads.read_probes(scene)
    await logs.read(scene)
